package(default_visibility = ["//hub:__subpackages__"])

cc_library(
    name = "hub",
    srcs = [
        "chore.h",
        "hub.cc",
    ],
    hdrs = ["hub.h"],
    visibility = [
        "//cli:__pkg__",
        "//tests/fuzz:__pkg__",
    ],
    deps = [
        ":access",
        "//hub/api:fleet_routes",
        "//hub/api:hub_routes",
        "//hub/api:incident_routes",
        "//hub/api:run_routes",
        "//hub/fleet:schedule",
        "//hub/http:server",
        "//hub/runs:explain",
        "//hub/runs:retention",
        "//local:version",
        "@deps//:absl",
    ],
)

cc_library(
    name = "hashing",
    srcs = ["hashing.cc"],
    hdrs = ["hashing.h"],
    deps = [
        "@deps//:absl",
        "@deps//:crypto",
    ],
)

cc_library(
    name = "access",
    srcs = ["access.cc"],
    hdrs = ["access.h"],
    deps = [
        ":hashing",
        "//hub/http:message",
        "//local:text_file",
        "@deps//:absl",
    ],
)

cc_library(
    name = "metrics",
    srcs = ["metrics.cc"],
    hdrs = ["metrics.h"],
    deps = ["@deps//:absl"],
)

cc_library(
    name = "journal",
    srcs = ["journal.cc"],
    hdrs = ["journal.h"],
    deps = [
        ":hashing",
        ":metrics",
        "//client/store",
        "//hub/http:fields",
        "//hub/http:json",
        "@deps//:absl",
    ],
)
