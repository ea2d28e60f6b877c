load("@level_zero//:found.bzl", "FOUND")

cc_library(
    name = "host",
    hdrs = ["host.h"],
    linkopts = ["-pthread"],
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
    name = "bare_host",
    srcs = ["bare_host.cc"],
    deps = [
        ":host",
        "//local:processor",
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

[cc_binary(
    name = "level_zero_host",
    srcs = [
        "level_zero_host.cc",
        "//agent/loader:libfleetprof.so",
    ],
    data = ["//tests/level_zero:libze_stand_in.so"],
    linkopts = ["-ldl"],
    deps = [
        "//agent/include:headers",
        "@level_zero//:headers",
    ],
) for _ in range(1 if FOUND else 0)]

filegroup(
    name = "fleet",
    testonly = True,
    srcs = [
        "//tests/crowd",
        "//tests/puppet:worker",
    ],
)
