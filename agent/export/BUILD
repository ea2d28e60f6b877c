package(default_visibility = [
    "//agent:__subpackages__",
    "//benchmarks:__subpackages__",
    "//tests:__subpackages__",
])

cc_library(
    name = "export",
    hdrs = ["export.h"],
    visibility = [
        "//agent:__subpackages__",
        "//service:__subpackages__",
    ],
    deps = ["@deps//:absl"],
)

cc_library(
    name = "plane_writer",
    srcs = [
        "name_table.cc",
        "plane_writer.cc",
    ],
    hdrs = [
        "lanes.h",
        "name_table.h",
        "output.h",
        "plane_writer.h",
        "wire.h",
    ],
    deps = [
        ":export",
        "//trace:utf8",
        "@deps//:absl",
    ],
)

cc_library(
    name = "xspace_export",
    srcs = [
        "device_plane.cc",
        "device_plane.h",
        "host_plane.cc",
        "host_plane.h",
        "placement.h",
        "plain_run.cc",
        "plain_run.h",
        "recent_ids.h",
        "thread_walk.cc",
        "thread_walk.h",
        "xspace_export.cc",
    ],
    hdrs = ["xspace_export.h"],
    deps = [
        ":export",
        ":plane_writer",
        "//agent/device:activity",
        "//agent/recorder:recording",
        "//trace:report_json",
        "//trace:threads_json",
        "//trace:xplane_names",
    ],
)

cc_library(
    name = "digest",
    srcs = ["digest.cc"],
    hdrs = ["digest.h"],
    deps = [
        "//agent/device:activity",
        "//agent/recorder:recording",
        "//trace:digest",
        "//trace/model",
        "@deps//:absl",
    ],
)

cc_test(
    name = "xspace_export_test",
    size = "medium",
    srcs = ["xspace_export_test.cc"],
    deps = [
        ":xspace_export",
        "//proto:xplane",
        "@deps//:gtest_main",
    ],
)
