package(default_visibility = [
    "//agent:__subpackages__",
    "//tests:__subpackages__",
])

cc_library(
    name = "source",
    hdrs = ["source.h"],
    deps = [
        "//agent/recorder",
        "@deps//:absl",
    ],
)

cc_library(
    name = "all_sources",
    srcs = ["all.cc"],
    hdrs = ["all.h"],
    deps = [
        ":source",
        "//local:source_names",
    ],
)
