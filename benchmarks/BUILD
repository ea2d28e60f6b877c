cc_library(
    name = "host",
    hdrs = ["host.h"],
)

cc_binary(
    name = "fleetprof_host",
    srcs = [
        "fleetprof_host.cc",
        "//agent/loader:libfleetprof.so",
    ],
    deps = [
        ":host",
        "//agent/include:headers",
    ],
)

cc_binary(
    name = "timed_client",
    srcs = ["timed_client.cc"],
    deps = [
        ":host",
        "//client:download",
        "//client:processes",
    ],
)

cc_binary(
    name = "cupti_host",
    srcs = ["cupti_host.cc"],
    deps = [
        "//agent/export:xspace_export",
        "//agent/sources/cupti:buffers",
        "//tests/cuda:records",
    ],
)
