package(default_visibility = [
    "//benchmarks:__subpackages__",
    "//cli:__subpackages__",
    "//client:__subpackages__",
    "//hub:__subpackages__",
    "//tests:__subpackages__",
    "//trace:__subpackages__",
])

cc_library(
    name = "read",
    srcs = [
        "locate.cc",
        "read.cc",
    ],
    hdrs = [
        "locate.h",
        "read.h",
    ],
    deps = [
        ":chrome",
        ":input",
        ":xplane",
        "//trace:run_store",
        "//trace:utf8",
        "//trace/model",
        "@deps//:absl",
    ],
)

cc_library(
    name = "input",
    srcs = [
        "decoders.cc",
        "input.cc",
        "options.cc",
    ],
    hdrs = [
        "decoders.h",
        "input.h",
        "limits.h",
        "options.h",
    ],
    visibility = ["//visibility:private"],
    deps = [
        "//trace/model:wording",
        "@data_deps//:zlib",
        "@deps//:absl",
        "@deps//:zstd",
    ],
)

cc_library(
    name = "json_cursor",
    srcs = ["json_cursor.cc"],
    hdrs = ["json_cursor.h"],
    deps = [
        ":input",
        "//trace:utf8",
        "//trace/model",
        "@deps//:absl",
    ],
)

cc_library(
    name = "xplane",
    srcs = [
        "xplane_events.cc",
        "xplane_events.h",
        "xplane_outline.cc",
        "xplane_reader.cc",
    ],
    hdrs = [
        "xplane_outline.h",
        "xplane_reader.h",
    ],
    visibility = ["//visibility:private"],
    deps = [
        ":input",
        "//trace:report_json",
        "//trace:threads_json",
        "//trace:utf8",
        "//trace:xplane_names",
        "//trace/model",
        "//trace/model:wording",
        "@deps//:absl",
    ],
)

cc_library(
    name = "chrome",
    srcs = [
        "chrome_events.cc",
        "chrome_events.h",
        "chrome_ranges.cc",
        "chrome_ranges.h",
        "chrome_reader.cc",
    ],
    hdrs = ["chrome_reader.h"],
    visibility = ["//visibility:private"],
    deps = [
        ":input",
        ":json_cursor",
        "//trace:report_json",
        "//trace:threads_json",
        "//trace:utf8",
        "//trace:xplane_names",
        "//trace/model",
        "//trace/model:wording",
        "@deps//:absl",
    ],
)

cc_test(
    name = "read_test",
    size = "medium",
    srcs = ["read_test.cc"],
    deps = [
        ":read",
        "//trace:test_folder",
        "//trace:test_memory",
        "@deps//:gtest_main",
        "@deps//:zstd",
    ],
)
