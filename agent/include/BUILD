package(default_visibility = ["//visibility:public"])

exports_files(["fleetprof/fleetprof.h"])

cc_library(
    name = "headers",
    hdrs = ["fleetprof/fleetprof.h"],
    strip_include_prefix = "/agent/include",
)
