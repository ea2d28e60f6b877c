package(default_visibility = ["//tests:__subpackages__"])

cc_library(
    name = "own_session",
    srcs = ["own_session.cc"],
    hdrs = ["own_session.h"],
    deps = [
        "//agent/session:controller",
        "//agent/session:host",
        "//agent/session:save",
    ],
)

cc_binary(
    name = "libengine.so",
    srcs = [
        "annotations.h",
        "engine.cc",
        "loader_host.h",
    ],
    linkopts = [
        "-Wl,--version-script=$(location //agent/loader:exports.lds)",
        "-Wl,-z,defs",
    ],
    linkshared = True,
    visibility = ["//:__pkg__"],
    deps = [
        ":own_session",
        "//agent/loader:abi",
        "//agent/loader:exports.lds",
        "//agent/session:controller",
        "//agent/session:whole_run",
        "//local:launcher",
        "//local:version",
    ],
)
