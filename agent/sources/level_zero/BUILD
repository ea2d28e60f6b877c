load("@level_zero//:found.bzl", "FOUND")

cc_library(
    name = "level_zero",
    srcs = glob(
        [
            "*.cc",
            "*.h",
        ],
        exclude = [
            "level_zero_source.h",
            "without_headers.cc",
        ],
    ) if FOUND else ["without_headers.cc"],
    hdrs = ["level_zero_source.h"],
    visibility = ["//agent/sources:__pkg__"],
    deps = [
        "//agent/device:device_log",
        "//agent/sources:loaded_library",
        "//agent/sources:per_thread",
        "@level_zero//:headers",
    ],
)
