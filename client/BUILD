# The client library. capture.h is the place to start reading.

package(default_visibility = [
    "//benchmarks:__subpackages__",
    "//cli:__subpackages__",
    "//tests:__subpackages__",
])

cc_library(
    name = "target",
    srcs = ["target.cc"],
    hdrs = ["target.h"],
    deps = [
        "//local:registry",
        "//local:settings",
        "@deps//:absl",
    ],
)

cc_library(
    name = "channel",
    srcs = ["channel.cc"],
    hdrs = ["channel.h"],
    deps = [
        ":target",
        "@deps//:absl",
        "@deps//:grpc",
    ],
)

cc_library(
    name = "retry",
    hdrs = ["retry.h"],
    visibility = ["//visibility:private"],
    deps = ["@deps//:absl"],
)

cc_library(
    name = "parallel",
    hdrs = ["parallel.h"],
    visibility = ["//visibility:private"],
)

cc_library(
    name = "agent_client",
    srcs = ["agent_client.cc"],
    hdrs = ["agent_client.h"],
    deps = [
        ":channel",
        ":retry",
        "//local:settings",
        "//proto:agent_grpc",
        "//trace:report",
        "//trace:report_proto",
        "//trace:utf8",
        "@deps//:absl",
        "@deps//:grpc",
    ],
)

cc_library(
    name = "download",
    srcs = ["download.cc"],
    hdrs = ["download.h"],
    deps = [
        ":agent_client",
        ":retry",
        "//trace:run_store",
        "@deps//:absl",
        "@deps//:zstd",
    ],
)

cc_library(
    name = "xprof_client",
    srcs = ["xprof_client.cc"],
    hdrs = ["xprof_client.h"],
    deps = [
        ":agent_client",
        ":channel",
        "//proto:profiler_service_grpc",
        "//trace:utf8",
        "@deps//:absl",
    ],
)

cc_library(
    name = "processes",
    srcs = ["processes.cc"],
    hdrs = ["processes.h"],
    deps = [
        ":agent_client",
        ":channel",
        ":parallel",
        ":target",
        ":xprof_client",
        "@deps//:absl",
    ],
)

cc_library(
    name = "capture",
    srcs = ["capture.cc"],
    hdrs = ["capture.h"],
    deps = [
        ":agent_client",
        ":download",
        ":parallel",
        ":processes",
        ":xprof_client",
        "//trace:report",
        "//trace:run_store",
        "@deps//:absl",
    ],
)

cc_test(
    name = "target_test",
    size = "small",
    srcs = ["target_test.cc"],
    deps = [
        ":target",
        "//trace:test_folder",
        "@deps//:gtest_main",
    ],
)

cc_test(
    name = "capture_test",
    size = "small",
    srcs = [
        "capture_test.cc",
        "fake_servers.h",
    ],
    deps = [
        ":capture",
        ":download",
        "//proto:agent_grpc",
        "//proto:profiler_service_grpc",
        "//trace:report_proto",
        "//trace:test_folder",
        "@deps//:absl",
        "@deps//:gtest_main",
        "@deps//:zstd",
    ],
)
