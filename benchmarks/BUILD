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
