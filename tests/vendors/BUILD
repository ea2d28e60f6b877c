load("//tools/bundle:standalone.bzl", "standalone_library")

cc_library(
    name = "headers",
    hdrs = [
        "tracer.h",
        "xpti_sdk/include/xpu/xpti.h",
    ],
    includes = ["xpti_sdk/include"],
)

[standalone_library(
    name = "lib%s.so" % vendor,
    srcs = [vendor + ".cc"],
    exports = [
        runtime,
        vendor + "*",
        "standin_*",
    ],
    deps = [":headers"],
) for vendor, runtime in [
    ("mspti", "aclrtSetDevice"),
    ("cnpapi", "cnInit"),
    ("xpti", "xpu_set_device"),
]]

# The product's plug-in, against the stand-in for the SDK.
standalone_library(
    name = "libfleetprof_xpti.so",
    srcs = ["//agent/sources/xpti:plugin.cc"],
    exports = ["fleetprof_open_plugin"],
    deps = [
        ":headers",
        "//agent/sources:vendor_plugin",
    ],
)

standalone_library(
    name = "libfaulty.so",
    srcs = ["faulty_plugin.c"],
    is_cpp = False,
    exports = ["fleetprof_open_plugin"],
    deps = ["//agent/include:plugin"],
)
