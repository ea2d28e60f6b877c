package(default_visibility = ["//hub:__subpackages__"])

cc_library(
    name = "catalog",
    srcs = ["catalog.cc"],
    hdrs = ["catalog.h"],
    deps = [
        "//client/store",
        "//client/watch:incident",
        "//hub:hashing",
        "//hub/http:fields",
        "//hub/http:json",
        "//trace/read",
        "@deps//:absl",
    ],
)

cc_library(
    name = "retention",
    srcs = ["retention.cc"],
    hdrs = ["retention.h"],
    deps = [
        ":catalog",
        "//hub:journal",
        "//hub:metrics",
        "//local:settings",
        "@deps//:absl",
    ],
)

cc_library(
    name = "worker",
    srcs = [
        "worker.cc",
        "worker_main.cc",
        "worker_protocol.h",
    ],
    hdrs = ["worker.h"],
    visibility = [
        "//cli:__pkg__",
        "//hub:__subpackages__",
        "//tests/fuzz:__pkg__",
    ],
    deps = [
        "//trace/convert",
        "//trace/index:digest",
        "//trace/index:writer",
        "//trace/read",
        "@deps//:absl",
    ],
)

cc_library(
    name = "indexer",
    srcs = [
        "cache.cc",
        "indexer.cc",
    ],
    hdrs = [
        "cache.h",
        "indexer.h",
    ],
    deps = [
        ":catalog",
        ":worker",
        "//client/store",
        "//hub:hashing",
        "//hub:metrics",
        "//local:version",
        "//trace/index:format",
        "@deps//:absl",
    ],
)

cc_library(
    name = "open_run",
    srcs = ["open_run.cc"],
    hdrs = ["open_run.h"],
    deps = [
        ":catalog",
        ":indexer",
        "//trace/index",
        "//trace/index:digest",
        "@deps//:absl",
    ],
)

cc_library(
    name = "archive",
    srcs = ["archive.cc"],
    hdrs = ["archive.h"],
    deps = [
        ":catalog",
        "//client/store",
        "@deps//:absl",
    ],
)

cc_library(
    name = "explain",
    srcs = ["explain.cc"],
    hdrs = ["explain.h"],
    deps = [
        ":open_run",
        "//client/watch:finding",
        "//client/watch:incident",
        "@deps//:absl",
    ],
)
