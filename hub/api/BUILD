package(default_visibility = ["//hub:__pkg__"])

cc_library(
    name = "router",
    srcs = ["router.cc"],
    hdrs = ["router.h"],
    deps = [
        "//hub:access",
        "//hub:metrics",
        "//hub/http:fields",
        "//hub/http:json",
        "//hub/http:message",
        "@deps//:absl",
    ],
)

cc_library(
    name = "run_routes",
    srcs = [
        "analysis_routes.cc",
        "file_routes.cc",
        "overview.cc",
        "overview.h",
        "run_routes.cc",
        "slices.cc",
        "slices.h",
        "timeline_routes.cc",
    ],
    hdrs = ["run_routes.h"],
    deps = [
        ":router",
        "//client/store",
        "//hub:hashing",
        "//hub:journal",
        "//hub/http:csv",
        "//hub/runs:archive",
        "//hub/runs:explain",
        "//hub/runs:open_run",
        "//local:settings",
        "//trace:draft_file",
        "//trace:utf8",
        "//trace/analysis:delays_json",
        "//trace/analysis:results_json",
        "//trace/index",
        "//trace/index:mapped_file",
        "//trace/model:wording",
        "//trace/read",
        "@deps//:absl",
    ],
)

cc_library(
    name = "fleet_routes",
    srcs = ["fleet_routes.cc"],
    hdrs = ["fleet_routes.h"],
    deps = [
        ":router",
        "//client:configure",
        "//hub:hashing",
        "//hub:journal",
        "//hub/fleet",
        "//hub/fleet:captures",
        "//hub/runs:catalog",
        "//local:settings",
        "@deps//:absl",
    ],
)

cc_library(
    name = "hub_routes",
    srcs = ["hub_routes.cc"],
    hdrs = ["hub_routes.h"],
    deps = [
        ":router",
        "//hub:journal",
        "//hub/page",
        "@deps//:absl",
    ],
)

cc_library(
    name = "incident_routes",
    srcs = ["incident_routes.cc"],
    hdrs = ["incident_routes.h"],
    deps = [
        ":router",
        "//hub/fleet:incidents",
        "//trace/analysis:delays",
        "@deps//:absl",
    ],
)

cc_test(
    name = "router_test",
    size = "small",
    srcs = ["router_test.cc"],
    deps = [
        ":router",
        "//trace:test_memory",
        "@deps//:gtest_main",
    ],
)
