package(default_visibility = [
    "//agent:__subpackages__",
    "//cli:__subpackages__",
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
    ],
    hdrs = [
        "device_time.h",
        "summary.h",
    ],
    deps = [
        ":losses",
        ":statistics",
        ":steps",
        "//trace/model",
        "//trace/model:wording",
        "@deps//:absl",
    ],
)

cc_library(
    name = "results_json",
    srcs = ["results_json.cc"],
    hdrs = ["results_json.h"],
    deps = [
        ":summary",
        "//trace:report_json",
        "@deps//:json",
    ],
)
