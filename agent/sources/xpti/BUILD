load("//tools/bundle:standalone.bzl", "standalone_library")

exports_files(["plugin.cc"])

# XPTI's header is not public. FLEETPROF_XPTI_SDK names the folder that has include/xpu/xpti.h.
standalone_library(
    name = "libfleetprof_xpti.so",
    srcs = ["plugin.cc"],
    tags = ["manual"],
    exports = ["fleetprof_open_plugin"],
    deps = [
        "//agent/sources:vendor_plugin",
        "@xpti_sdk//:headers",
    ],
)
