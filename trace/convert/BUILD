package(default_visibility = [
    "//benchmarks:__subpackages__",
    "//cli:__subpackages__",
    "//hub:__subpackages__",
    "//tests:__subpackages__",
    "//trace:__subpackages__",
])

cc_library(
    name = "output_file",
    srcs = ["output_file.cc"],
    hdrs = ["output_file.h"],
    deps = [
        "//trace:draft_file",
        "@data_deps//:zlib",
        "@deps//:absl",
        "@deps//:zstd",
    ],
)

cc_library(
    name = "convert",
    srcs = [
        "chrome_writer.cc",
        "convert.cc",
        "layout.cc",
        "layout.h",
        "perfetto_writer.cc",
        "plane_encoder.cc",
        "plane_encoder.h",
        "writers.h",
        "xplane_writer.cc",
    ],
    hdrs = ["convert.h"],
    deps = [
        ":output_file",
        "//trace:report_json",
        "//trace:threads_json",
        "//trace:utf8",
        "//trace:xplane_names",
        "//trace/analysis:losses",
        "//trace/model",
        "//trace/model:timeline",
        "//trace/model:wording",
        "@deps//:absl",
    ],
)

cc_test(
    name = "convert_test",
    size = "medium",
    srcs = ["convert_test.cc"],
    deps = [
        ":convert",
        "//trace:test_folder",
        "//trace/analysis:compare",
        "//trace/analysis:summary",
        "//trace/model",
        "//trace/read",
        "@deps//:absl",
        "@deps//:gtest_main",
    ],
)
