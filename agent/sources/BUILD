package(default_visibility = [
    "//agent:__subpackages__",
    "//tests:__subpackages__",
])

cc_library(
    name = "source",
    hdrs = ["source.h"],
    deps = [
        "//agent/recorder",
        "@deps//:absl",
    ],
)

cc_library(
    name = "all_sources",
    srcs = ["all.cc"],
    hdrs = ["all.h"],
    deps = [
        ":source",
        "//agent/sources/cpython",
        "//agent/sources/cupti",
        "//agent/sources/level_zero",
        "//agent/sources/nvtx",
        "//agent/sources/plugin",
        "//agent/sources/python",
        "//agent/sources/threads",
        "//agent/sources/torch",
        "//local:source_names",
    ],
)

cc_library(
    name = "loaded_library",
    srcs = ["loaded_library.cc"],
    hdrs = ["loaded_library.h"],
    linkopts = ["-ldl"],
    deps = [
        ":source",
        "//agent/out_of_memory:status",
        "@deps//:absl",
    ],
)

cc_library(
    name = "vendor_plugin",
    hdrs = ["vendor_plugin.h"],
    deps = ["//agent/include:plugin"],
)

cc_library(
    name = "per_thread",
    hdrs = ["per_thread.h"],
    deps = [
        "//agent/out_of_memory:survive",
    ],
)

[cc_binary(
    name = "libsample_%s.so" % style,
    testonly = True,
    srcs = ["loaded_library_sample.c"],
    linkopts = ["-Wl,--hash-style=" + style],
    linkshared = True,
    local_defines = ["SAMPLE_NAME=sample_" + style],
) for style in ("gnu", "sysv")]

cc_test(
    name = "loaded_library_test",
    size = "medium",
    srcs = ["loaded_library_test.cc"],
    data = [
        ":libsample_gnu.so",
        ":libsample_sysv.so",
    ],
    linkopts = ["-Wl,--export-dynamic-symbol=fleetprof_test_in_program"],
    deps = [
        ":loaded_library",
        "@deps//:gtest_main",
    ],
)
