load("//tools/bundle:standalone.bzl", "standalone_program")

# What `fleetprof doctor` finds out about a program, a process and an address.

package(default_visibility = ["//cli:__pkg__"])

cc_library(
    name = "program",
    srcs = ["program.cc"],
    hdrs = ["program.h"],
    deps = [
        "//local:settings",
        "@deps//:absl",
    ],
)

cc_library(
    name = "target",
    srcs = [
        "certificate.cc",
        "certificate.h",
        "port.cc",
        "port.h",
        "process.cc",
        "process.h",
        "target.cc",
    ],
    hdrs = ["target.h"],
    linkopts = ["-lssl"],
    deps = [
        ":program",
        "//cli:authority",
        "//cli:installation",
        "//cli:results",
        "//cli/device_check",
        "//client:processes",
        "//local:credentials",
        "//local:openssl",
        "//local:registry",
        "//local:settings",
        "//local:version",
        "@deps//:absl",
        "@deps//:crypto",
    ],
)

cc_library(
    name = "trial_capture",
    srcs = ["trial_capture.cc"],
    hdrs = ["trial_capture.h"],
    deps = [
        "//client:capture",
        "//local:registry",
        "@deps//:absl",
    ],
)

standalone_program(
    name = "trial_host",
    srcs = ["trial_host.c"],
    visibility = ["//:__pkg__"],
)
