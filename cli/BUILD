package(default_visibility = ["//cli:__subpackages__"])

cc_binary(
    name = "fleetprof",
    srcs = ["main.cc"],
    visibility = ["//:__pkg__"],
    deps = [
        ":command",
    ],
)

cc_library(
    name = "command",
    srcs = ["command.cc"],
    hdrs = ["command.h"],
    deps = [
        ":output",
        "//local:version",
        "@deps//:absl",
        "@deps//:cli11",
    ],
)

cc_library(
    name = "output",
    srcs = ["output.cc"],
    hdrs = ["output.h"],
    deps = [
        "//trace:utf8",
        "@deps//:absl",
        "@deps//:json",
    ],
)
