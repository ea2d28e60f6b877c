package(default_visibility = [
    "//agent:__subpackages__",
    "//tests/fuzz:__pkg__",
])

cc_library(
    name = "ring_file",
    srcs = ["ring_file.cc"],
    hdrs = ["ring_file.h"],
    deps = [
        "//agent/recorder",
        "//local:locked",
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
        "lookout.cc",
        "ring.cc",
        "ring_snapshot.cc",
    ],
    hdrs = [
        "lookout.h",
        "ring.h",
    ],
    deps = [
        ":copies",
        "//agent/recorder",
        "//local:settings",
    ],
)

cc_library(
    name = "spool",
    srcs = ["spool.cc"],
    hdrs = ["spool.h"],
    deps = [
        ":copies",
        ":ring_file",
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
        "//tests/fuzz:__pkg__",
    ],
    deps = [
        ":copies",
        ":ring_file",
        "//agent/export:xspace_export",
        "//agent/recorder:recording",
        "//agent/session:save",
        "//trace:report_json",
        "//trace:run_store",
    ],
)

cc_test(
    name = "ring_test",
    size = "medium",
    srcs = [
        "lookout_test.cc",
        "ring_test.cc",
        "spool_test.cc",
    ],
    deps = [
        ":recovery",
        ":ring",
        ":spool",
        "//agent/recorder:recording",
        "@deps//:gtest_main",
    ],
)
