load("@level_zero//:found.bzl", "FOUND")
load("//tools/bundle:standalone.bzl", "standalone_program")

# `doctor --device` runs the exercise as a process of its own, since a driver may crash it, and judges its traces.

cc_library(
    name = "known_work",
    hdrs = ["known_work.h"],
)

cc_library(
    name = "device_check",
    srcs = ["device_check.cc"],
    hdrs = ["device_check.h"],
    visibility = ["//cli:__subpackages__"],
    deps = [
        ":known_work",
        "//trace/model",
        "//trace/read",
        "@deps//:absl",
    ],
)

standalone_program(
    name = "exercise_device",
    srcs = [
        "cuda.cc",
        "device.h",
        "exercise.cc",
    ] + (["xpu.cc"] if FOUND else []),
    local_defines = ["FLEETPROF_HAS_LEVEL_ZERO=%d" % (1 if FOUND else 0)],
    visibility = ["//:__pkg__"],
    deps = [
        ":known_work",
        "//agent/include:headers",
        "@device_headers//:cuda",
        "@level_zero//:headers",
    ],
)
