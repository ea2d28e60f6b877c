package(default_visibility = ["//hub:__subpackages__"])

cc_library(
    name = "fleet",
    srcs = ["fleet.cc"],
    hdrs = ["fleet.h"],
    deps = [
        "//client:processes",
        "//client/watch:incident",
        "//hub:metrics",
        "@deps//:absl",
    ],
)

cc_library(
    name = "captures",
    srcs = ["captures.cc"],
    hdrs = ["captures.h"],
    deps = [
        ":fleet",
        "//client:capture",
        "//client/store",
        "//hub:hashing",
        "//hub:journal",
        "//hub:metrics",
        "//trace/model:wording",
        "@deps//:absl",
    ],
)

cc_library(
    name = "schedule",
    srcs = ["schedule.cc"],
    hdrs = ["schedule.h"],
    deps = [
        ":captures",
        ":fleet",
        "//client/store",
        "//hub:hashing",
        "//hub/http:json",
        "@deps//:absl",
    ],
)

cc_library(
    name = "incidents",
    srcs = ["incidents.cc"],
    hdrs = ["incidents.h"],
    deps = [
        ":fleet",
        "//client/watch:watcher",
        "//hub:journal",
        "//hub:metrics",
        "//trace/analysis:delays",
        "@deps//:absl",
    ],
)
