load("//tools/bundle:standalone.bzl", "standalone_library")

standalone_library(
    name = "libfleetprof_mspti.so",
    srcs = ["plugin.cc"],
    visibility = ["//:__pkg__"],
    exports = ["fleetprof_open_plugin"],
    deps = ["//agent/sources:vendor_plugin"],
)
