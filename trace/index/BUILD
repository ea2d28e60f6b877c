package(default_visibility = [
    "//hub:__subpackages__",
    "//tests/fuzz:__pkg__",
])

cc_library(
    name = "format",
    hdrs = [
        "format.h",
        "tree.h",
    ],
    deps = [
        "//trace/model",
        "@deps//:absl",
    ],
)

cc_library(
    name = "mapped_file",
    srcs = ["mapped_file.cc"],
    hdrs = ["mapped_file.h"],
    deps = ["@deps//:absl"],
)

cc_library(
    name = "writer",
    srcs = [
        "rows.cc",
        "rows.h",
        "writer.cc",
    ],
    hdrs = ["writer.h"],
    deps = [
        ":format",
        "//trace:draft_file",
        "//trace/analysis:steps",
        "//trace/model",
        "@deps//:absl",
    ],
)

cc_library(
    name = "index",
    srcs = [
        "index.cc",
        "queries.cc",
    ],
    hdrs = [
        "index.h",
        "queries.h",
    ],
    deps = [
        ":format",
        ":mapped_file",
        "//trace/model",
        "@deps//:absl",
    ],
)

cc_library(
    name = "digest",
    srcs = [
        "codec.h",
        "digest.cc",
    ],
    hdrs = ["digest.h"],
    deps = [
        ":format",
        ":mapped_file",
        "//trace:draft_file",
        "//trace/analysis:compare",
        "//trace/analysis:delays",
        "//trace/analysis:flame",
        "//trace/analysis:results_json",
        "//trace/analysis:steps",
        "//trace/analysis:summary",
        "@deps//:absl",
    ],
)

cc_test(
    name = "index_test",
    size = "small",
    srcs = ["index_test.cc"],
    deps = [
        ":digest",
        ":index",
        ":writer",
        "//trace:test_folder",
        "//trace:test_memory",
        "@deps//:gtest_main",
    ],
)
