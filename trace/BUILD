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

cc_library(
    name = "utf8",
    srcs = ["utf8.cc"],
    hdrs = ["utf8.h"],
)

cc_library(
    name = "report_proto",
    srcs = ["report_proto.cc"],
    hdrs = ["report_proto.h"],
    deps = [
        ":report",
        ":utf8",
        "//proto:agent",
    ],
)

cc_library(
    name = "draft_file",
    srcs = ["draft_file.cc"],
    hdrs = ["draft_file.h"],
    deps = ["@deps//:absl"],
)

cc_library(
    name = "run_store",
    srcs = ["run_store.cc"],
    hdrs = ["run_store.h"],
    deps = [
        ":draft_file",
        ":report",
        ":report_json",
        "@deps//:absl",
        "@deps//:json",
    ],
)
