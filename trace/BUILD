package(default_visibility = [
    "//agent:__subpackages__",
    "//benchmarks:__subpackages__",
    "//cli:__subpackages__",
    "//client:__subpackages__",
    "//service:__subpackages__",
    "//tests:__subpackages__",
    "//trace:__subpackages__",
])

cc_library(
    name = "report",
    hdrs = ["report.h"],
)

cc_library(
    name = "report_json",
    srcs = ["report_json.cc"],
    hdrs = ["report_json.h"],
    deps = [
        ":report",
        "@deps//:absl",
        "@deps//:json",
    ],
)

cc_library(
    name = "xplane_names",
    hdrs = ["xplane_names.h"],
)
