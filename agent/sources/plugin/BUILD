cc_library(
    name = "plugin",
    srcs = [
        "buffer_pool.cc",
        "buffer_pool.h",
        "catalog.cc",
        "plugin_host.cc",
        "plugin_host.h",
        "plugin_source.cc",
        "plugin_source.h",
    ],
    hdrs = ["catalog.h"],
    visibility = ["//agent/sources:__pkg__"],
    deps = [
        "//agent/device:device_log",
        "//agent/include:plugin",
        "//agent/sources:loaded_library",
        "//local:settings",
        "//trace:xplane_names",
    ],
)
