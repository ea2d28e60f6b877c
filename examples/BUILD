# linking/ shows how a project of your own builds against an installed fleetprof.

cc_binary(
    name = "heat",
    srcs = [
        "heat.c",
        "//agent/loader:libfleetprof.so",
    ],
    deps = ["//agent/include:headers"],
)

# It runs on any OpenCL driver. `./dev env runtimes` has one for the CPU: name its etc/OpenCL/vendors in OCL_ICD_VENDORS.
cc_binary(
    name = "image_pipeline",
    srcs = [
        "image_pipeline.c",
        "//agent/loader:libfleetprof.so",
    ],
    deps = [
        "//agent/include:headers",
        "@device_headers//:opencl_loader",
    ],
)
