package(default_visibility = [
    "//benchmarks:__subpackages__",
    "//tests:__subpackages__",
])

cc_library(
    name = "buffers",
    srcs = [
        "buffers.cc",
        "decoder.cc",
        "library.cc",
    ],
    hdrs = [
        "buffers.h",
        "decoder.h",
        "library.h",
    ],
    deps = [
        "//agent/device:device_source",
        "//agent/sources:loaded_library",
        "@device_headers//:cuda",
    ],
)

cc_library(
    name = "cupti",
    srcs = [
        "cupti_source.cc",
        "driver.cc",
        "driver.h",
        "rivals.cc",
        "rivals.h",
        "subscription.cc",
        "subscription.h",
    ],
    hdrs = ["cupti_source.h"],
    visibility = ["//agent/sources:__pkg__"],
    deps = [
        ":buffers",
        "//local:settings",
    ],
)

cc_test(
    name = "decoder_test",
    size = "small",
    srcs = ["decoder_test.cc"],
    deps = [
        ":buffers",
        "@deps//:gtest_main",
    ],
)
