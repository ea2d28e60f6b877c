# Holds a stream to each agent, and turns their triggers into runs. watcher.h is the place to start reading.

package(default_visibility = [
    "//cli:__subpackages__",
    "//hub:__subpackages__",
])

cc_library(
    name = "incident",
    srcs = ["incident.cc"],
    hdrs = ["incident.h"],
    deps = [
        "//client/store",
        "//trace:json_size",
        "//trace:report",
        "//trace:report_json",
        "@deps//:absl",
        "@deps//:json",
    ],
)

cc_library(
    name = "claim",
    srcs = ["claim.cc"],
    hdrs = ["claim.h"],
    visibility = ["//visibility:private"],
    deps = [
        "//client:agent_client",
        "//client/store",
        "@deps//:absl",
    ],
)

cc_library(
    name = "watcher",
    srcs = [
        "gather.cc",
        "gather.h",
        "lookout.cc",
        "settle.cc",
        "settle.h",
        "watcher.cc",
    ],
    hdrs = [
        "lookout.h",
        "watcher.h",
    ],
    deps = [
        ":claim",
        ":incident",
        "//client:capture",
        "//client:processes",
        "//client/async",
        "//client/store",
        "@deps//:absl",
    ],
)

cc_library(
    name = "finding",
    srcs = ["finding.cc"],
    hdrs = ["finding.h"],
    deps = [
        ":incident",
        "//trace/analysis:delays_json",
        "@deps//:absl",
    ],
)

cc_test(
    name = "logdir_test",
    size = "small",
    srcs = ["logdir_test.cc"],
    deps = [
        ":claim",
        ":incident",
        "//trace:test_folder",
        "@deps//:gtest_main",
    ],
)
