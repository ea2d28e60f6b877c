package(default_visibility = ["//visibility:public"])

exports_files(glob(["fleetprof/*.h"]))

cc_library(
    name = "plugin",
    hdrs = ["fleetprof/plugin.h"],
    strip_include_prefix = "/agent/include",
)

cc_library(
    name = "headers",
    hdrs = ["fleetprof/fleetprof.h"],
    strip_include_prefix = "/agent/include",
)
