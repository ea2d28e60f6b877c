package(default_visibility = [
    "//agent:__subpackages__",
    "//benchmarks:__subpackages__",
    "//cli:__subpackages__",
    "//client:__subpackages__",
    "//hub:__subpackages__",
    "//tests:__subpackages__",
    "//trace:__subpackages__",
])

cc_library(
    name = "model",
    srcs = [
        "classify.cc",
        "json_text.cc",
        "process_builder.cc",
        "symbols.cc",
        "trace.cc",
    ],
    hdrs = [
        "chrome_names.h",
        "classify.h",
        "column.h",
        "json_text.h",
        "process_builder.h",
        "symbols.h",
        "trace.h",
        "wire.h",
    ],
    deps = [
        "//trace:report",
        "//trace:utf8",
        "//trace:xplane_names",
        "@deps//:absl",
    ],
)

cc_library(
    name = "wording",
    srcs = ["wording.cc"],
    hdrs = ["wording.h"],
    deps = ["@deps//:absl"],
)

cc_library(
    name = "timeline",
    srcs = ["timeline.cc"],
    hdrs = ["timeline.h"],
    deps = [
        ":model",
        "@deps//:absl",
    ],
)
