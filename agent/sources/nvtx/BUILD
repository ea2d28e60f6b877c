load("//tools/bundle:standalone.bzl", "standalone_library")

cc_library(
    name = "link",
    hdrs = ["link.h"],
    deps = ["//agent/include:headers"],
)

cc_library(
    name = "nvtx",
    srcs = ["nvtx_source.cc"],
    hdrs = ["nvtx_source.h"],
    linkopts = ["-ldl"],
    visibility = ["//agent/sources:__pkg__"],
    deps = [
        ":link",
        "//agent/sources:loaded_library",
        "//agent/sources:source",
        "//local:settings",
    ],
)

standalone_library(
    name = "libfleetprof_nvtx.so",
    srcs = [
        "injection.cc",
        "names.cc",
        "names.h",
        "python_caches.cc",
        "python_caches.h",
        "ranges.cc",
        "ranges.h",
    ],
    visibility = ["//:__pkg__"],
    exports = [
        "InitializeInjectionNvtx2",
        "fleetprof_nvtx_link",
    ],
    deps = [
        ":link",
        "@device_headers//:cuda",
    ],
)
