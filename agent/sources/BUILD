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
        "//agent/sources/cpython",
        "//agent/sources/python",
        "//agent/sources/torch",
        "//local:source_names",
    ],
)

cc_library(
    name = "loaded_library",
    srcs = ["loaded_library.cc"],
    hdrs = ["loaded_library.h"],
    linkopts = ["-ldl"],
    deps = [
        ":source",
        "@deps//:absl",
    ],
)

cc_library(
    name = "per_thread",
    hdrs = ["per_thread.h"],
)
