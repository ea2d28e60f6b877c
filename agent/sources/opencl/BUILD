load("//tools/bundle:standalone.bzl", "standalone_library")

# Both a layer for OpenCL's loader and a plug-in for the agent.
standalone_library(
    name = "libfleetprof_opencl.so",
    srcs = [
        "commands.cc",
        "commands.h",
        "layer.cc",
        "next.h",
        "queues.cc",
        "queues.h",
        "tracer.cc",
        "tracer.h",
    ],
    local_defines = ["CL_TARGET_OPENCL_VERSION=300"],
    visibility = ["//:__pkg__"],
    exports = [
        "clGetLayerInfo",
        "clInitLayer",
        "fleetprof_open_plugin",
        "fleetprof_opencl_layer",
    ],
    deps = [
        "//agent/include:plugin",
        "//agent/out_of_memory:survive",
        "@device_headers//:opencl",
    ],
)
