# Not a source: what the sources that look into CPython share.
cc_library(
    name = "cpython",
    srcs = [
        "api.cc",
        "call_monitor.cc",
        "gil_runner.cc",
        "monitoring_hook.cc",
        "profile_hook.cc",
    ],
    hdrs = [
        "api.h",
        "call_hook.h",
        "call_monitor.h",
        "gil_runner.h",
    ],
    visibility = ["//agent/sources:__subpackages__"],
    deps = [
        "//agent/own_stack",
        "//agent/sources:loaded_library",
        "//agent/sources:source",
        "@deps//:absl",
    ],
)
