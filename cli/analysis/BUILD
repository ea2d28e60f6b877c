cc_library(
    name = "commands",
    srcs = [
        "convert.cc",
        "diff.cc",
        "engine.cc",
        "engine.h",
        "query.cc",
        "row_printer.cc",
        "row_printer.h",
        "stragglers.cc",
        "summary.cc",
        "summary_text.cc",
        "summary_text.h",
    ],
    hdrs = ["commands.h"],
    visibility = ["//cli:__pkg__"],
    deps = [
        ":loading",
        ":text",
        "//cli:command",
        "//cli:installation",
        "//trace:utf8",
        "//trace/analysis:compare",
        "//trace/analysis:results_json",
        "//trace/analysis:summary",
        "//trace/convert",
        "//trace/model",
        "//trace/model:wording",
        "//trace/read",
        "//trace/read:json_cursor",
        "//trace/sql",
        "@deps//:absl",
        "@deps//:json",
    ],
)

cc_library(
    name = "loading",
    srcs = ["loading.cc"],
    hdrs = ["loading.h"],
    deps = [
        "//cli:command",
        "//trace/analysis:compare",
        "//trace/analysis:losses",
        "//trace/analysis:results_json",
        "//trace/read",
        "@deps//:absl",
        "@deps//:json",
    ],
)

cc_library(
    name = "text",
    srcs = ["text.cc"],
    hdrs = ["text.h"],
    deps = [
        "//cli:output",
        "//trace/model:wording",
        "@deps//:absl",
    ],
)
