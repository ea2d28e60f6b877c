package(default_visibility = ["//agent:__subpackages__"])

cc_library(
    name = "ring_file",
    srcs = ["ring_file.cc"],
    hdrs = ["ring_file.h"],
    deps = [
        "//agent/recorder",
        "@deps//:absl",
    ],
)

cc_library(
    name = "copies",
    srcs = ["copies.cc"],
    hdrs = ["copies.h"],
    deps = ["//agent/recorder"],
)

cc_library(
    name = "ring",
    srcs = [
        "ring.cc",
        "ring_snapshot.cc",
    ],
    hdrs = ["ring.h"],
    deps = [
        ":copies",
        "//agent/recorder",
    ],
)

# The one part of the agent that the command links: nothing else can read a chunk.
cc_library(
    name = "recovery",
    srcs = [
        "check_chunk.cc",
        "check_chunk.h",
        "recovery.cc",
    ],
    hdrs = ["recovery.h"],
    visibility = [
        "//agent:__subpackages__",
        "//cli:__pkg__",
    ],
    deps = [
        ":copies",
        ":ring_file",
        "//agent/export:xspace_export",
        "//agent/session:save",
        "//trace:report_json",
        "//trace:run_store",
    ],
)

cc_test(
    name = "ring_test",
    size = "medium",
    srcs = ["ring_test.cc"],
    deps = [
        ":recovery",
        ":ring",
        "//agent/recorder:recording",
        "@deps//:gtest_main",
    ],
)
