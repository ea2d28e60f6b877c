cc_library(
    name = "commands",
    srcs = [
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
        "//trace/analysis:results_json",
        "//trace/analysis:summary",
        "//trace/model:wording",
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
