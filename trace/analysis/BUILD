package(default_visibility = [
    "//agent:__subpackages__",
    "//cli:__subpackages__",
    "//client/watch:__pkg__",
    "//hub:__subpackages__",
    "//tests:__subpackages__",
    "//trace:__subpackages__",
])

cc_library(
    name = "statistics",
    srcs = ["statistics.cc"],
    hdrs = ["statistics.h"],
)

cc_library(
    name = "steps",
    srcs = ["steps.cc"],
    hdrs = [
        "intervals.h",
        "steps.h",
    ],
    deps = [
        "//trace/model",
        "@deps//:absl",
    ],
)

cc_library(
    name = "losses",
    srcs = ["losses.cc"],
    hdrs = ["losses.h"],
    deps = [
        "//trace/model",
        "//trace/model:wording",
        "@deps//:absl",
    ],
)

cc_library(
    name = "summary",
    srcs = [
        "device_time.cc",
        "findings.cc",
        "findings.h",
        "summary.cc",
        "thread_states.cc",
    ],
    hdrs = [
        "device_time.h",
        "summary.h",
        "thread_states.h",
    ],
    deps = [
        ":losses",
        ":statistics",
        ":steps",
        "//trace:thread_verdict",
        "//trace:xplane_names",
        "//trace/model",
        "//trace/model:wording",
        "@deps//:absl",
    ],
)

cc_library(
    name = "flame",
    srcs = ["flame.cc"],
    hdrs = ["flame.h"],
    deps = [
        "//trace/model",
        "@deps//:absl",
    ],
)

cc_library(
    name = "compare",
    srcs = [
        "diff.cc",
        "profile.cc",
        "stragglers.cc",
        "waiting.cc",
        "waiting.h",
    ],
    hdrs = [
        "diff.h",
        "profile.h",
        "stragglers.h",
    ],
    deps = [
        ":statistics",
        ":steps",
        "//trace/model",
        "@deps//:absl",
    ],
)

cc_library(
    name = "delays",
    srcs = [
        "delays.cc",
        "stalls.cc",
    ],
    hdrs = [
        "delays.h",
        "stalls.h",
    ],
    deps = [
        ":statistics",
        ":steps",
        "//trace/model",
        "//trace/model:wording",
        "@deps//:absl",
    ],
)

cc_library(
    name = "delays_json",
    srcs = ["delays_json.cc"],
    hdrs = ["delays_json.h"],
    deps = [
        ":delays",
        "//trace:report_json",
        "@deps//:json",
    ],
)

cc_test(
    name = "delays_test",
    size = "small",
    srcs = ["delays_test.cc"],
    deps = [
        ":delays",
        "//trace/model",
        "@deps//:gtest_main",
    ],
)

cc_library(
    name = "results_json",
    srcs = ["results_json.cc"],
    hdrs = ["results_json.h"],
    deps = [
        ":compare",
        ":summary",
        "//trace:report_json",
        "//trace:threads_json",
        "@deps//:json",
    ],
)

cc_test(
    name = "compare_test",
    size = "small",
    srcs = ["compare_test.cc"],
    deps = [
        ":compare",
        ":statistics",
        "//trace/model",
        "@deps//:gtest_main",
    ],
)
