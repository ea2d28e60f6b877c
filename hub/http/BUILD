package(default_visibility = ["//hub:__subpackages__"])

cc_library(
    name = "message",
    hdrs = ["message.h"],
    deps = ["@deps//:absl"],
)

cc_library(
    name = "server",
    srcs = ["server.cc"],
    hdrs = ["server.h"],
    # Optimising the library takes a minute, and requests spend their time elsewhere.
    copts = [
        "-O0",
        "-U_FORTIFY_SOURCE",
    ],
    deps = [
        ":certificate",
        ":message",
        "@deps//:absl",
        "@hub_deps//:httplib",
    ],
)

cc_library(
    name = "certificate",
    srcs = ["certificate.cc"],
    hdrs = ["certificate.h"],
    deps = [
        "//local:credentials",
        "//local:openssl",
        "@deps//:absl",
        "@deps//:crypto",
    ],
)

cc_library(
    name = "json",
    srcs = ["json.cc"],
    hdrs = ["json.h"],
    deps = [
        "//trace:utf8",
        "//trace/model",
    ],
)

cc_library(
    name = "fields",
    srcs = ["fields.cc"],
    hdrs = ["fields.h"],
    deps = [
        "//trace:json_size",
        "@deps//:absl",
        "@deps//:json",
    ],
)

cc_library(
    name = "csv",
    hdrs = ["csv.h"],
)
