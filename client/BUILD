# The client library. capture.h is the place to start reading.

package(default_visibility = [
    "//benchmarks:__subpackages__",
    "//cli:__subpackages__",
    "//client:__subpackages__",
    "//hub:__subpackages__",
    "//tests:__subpackages__",
])

cc_library(
    name = "endpoint",
    hdrs = ["endpoint.h"],
    visibility = ["//client:__subpackages__"],
    deps = ["@deps//:absl"],
)

cc_library(
    name = "target",
    srcs = [
        "resolve.cc",
        "target.cc",
    ],
    hdrs = ["target.h"],
    deps = [
        ":endpoint",
        "//client/discovery:address",
        "//client/discovery:kubernetes",
        "//client/discovery:slurm",
        "//local:registry",
        "//local:settings",
        "//local:text_file",
        "@deps//:absl",
    ],
)

cc_library(
    name = "channel",
    srcs = [
        "channel.cc",
        "credentials.cc",
    ],
    hdrs = [
        "channel.h",
        "credentials.h",
    ],
    deps = [
        ":target",
        "//local:credentials",
        "//local:tls_files",
        "@deps//:absl",
        "@deps//:grpc",
    ],
)

cc_library(
    name = "retry",
    hdrs = ["retry.h"],
    visibility = ["//client:__subpackages__"],
    deps = [
        ":channel",
        "@deps//:absl",
    ],
)

cc_library(
    name = "clock",
    srcs = ["clock.cc"],
    hdrs = ["clock.h"],
    visibility = ["//client:__subpackages__"],
    deps = ["//trace:clock_correction"],
)

cc_library(
    name = "agent_client",
    srcs = [
        "agent_client.cc",
        "calls.cc",
    ],
    hdrs = [
        "agent_client.h",
        "calls.h",
    ],
    deps = [
        ":channel",
        ":clock",
        ":retry",
        "//client/async",
        "//local:settings",
        "//proto:agent_grpc",
        "//proto:profiler_service",
        "//trace:digest",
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
        "//trace:checksum",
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
    name = "selection",
    srcs = ["selection.cc"],
    hdrs = ["selection.h"],
    deps = [
        "//trace:report",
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
        ":selection",
        ":target",
        "//client/async",
        "@deps//:absl",
    ],
)

cc_library(
    name = "outliers",
    srcs = ["outliers.cc"],
    hdrs = ["outliers.h"],
    visibility = ["//client:__subpackages__"],
    deps = [
        "//trace:digest",
        "//trace:report",
        "//trace/model:wording",
        "@deps//:absl",
    ],
)

cc_library(
    name = "xspace_times",
    srcs = ["xspace_times.cc"],
    hdrs = ["xspace_times.h"],
    visibility = ["//client:__subpackages__"],
    deps = [
        "//trace:xplane_names",
        "//trace/model",
        "@deps//:absl",
    ],
)

cc_library(
    name = "capture",
    srcs = [
        "capture.cc",
        "capture_in_steps.cc",
        "crew.cc",
        "fleet_clock.cc",
        "saver.cc",
        "saver.h",
    ],
    hdrs = [
        "capture.h",
        "crew.h",
        "fleet_clock.h",
    ],
    deps = [
        ":agent_client",
        ":download",
        ":outliers",
        ":processes",
        ":xprof_client",
        ":xspace_times",
        "//client/async",
        "//trace:report",
        "//trace:run_store",
        "//trace:threads_report",
        "//trace/model:wording",
        "@deps//:absl",
    ],
)

cc_test(
    name = "target_test",
    size = "small",
    srcs = ["target_test.cc"],
    deps = [
        ":target",
        "//client/discovery:yaml",
        "//client/store:xml",
        "//trace:test_folder",
        "//trace:test_memory",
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

cc_test(
    name = "fleet_test",
    size = "small",
    srcs = [
        "clock_test.cc",
        "outliers_test.cc",
        "selection_test.cc",
    ],
    deps = [
        ":clock",
        ":outliers",
        ":selection",
        "@deps//:gtest_main",
    ],
)

cc_library(
    name = "configure",
    srcs = ["configure.cc"],
    hdrs = ["configure.h"],
    deps = [
        ":agent_client",
        ":processes",
        "//local:settings",
    ],
)
