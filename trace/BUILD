package(default_visibility = [
    "//agent:__subpackages__",
    "//benchmarks:__subpackages__",
    "//cli:__subpackages__",
    "//client:__subpackages__",
    "//hub:__subpackages__",
    "//service:__subpackages__",
    "//tests:__subpackages__",
    "//trace:__subpackages__",
])

cc_library(
    name = "report",
    hdrs = ["report.h"],
)

cc_library(
    name = "report_json",
    srcs = ["report_json.cc"],
    hdrs = ["report_json.h"],
    deps = [
        ":json_size",
        ":report",
        "@deps//:absl",
        "@deps//:json",
    ],
)

cc_library(
    name = "checksum",
    srcs = ["checksum.cc"],
    hdrs = ["checksum.h"],
    deps = [
        "//local:processor",
        "@deps//:absl",
    ],
)

cc_test(
    name = "checksum_test",
    size = "medium",
    srcs = ["checksum_test.cc"],
    deps = [
        ":checksum",
        "@deps//:gtest_main",
    ],
)

cc_library(
    name = "digest",
    hdrs = ["digest.h"],
)

cc_library(
    name = "clock_correction",
    hdrs = ["clock_correction.h"],
)

cc_library(
    name = "fleet_json",
    srcs = ["fleet_json.cc"],
    hdrs = ["fleet_json.h"],
    deps = [
        ":clock_correction",
        ":digest",
        "@deps//:json",
    ],
)

cc_library(
    name = "xplane_names",
    hdrs = ["xplane_names.h"],
)

cc_library(
    name = "utf8",
    srcs = ["utf8.cc"],
    hdrs = ["utf8.h"],
)

cc_library(
    name = "report_proto",
    srcs = ["report_proto.cc"],
    hdrs = ["report_proto.h"],
    deps = [
        ":digest",
        ":report",
        ":utf8",
        "//proto:agent",
    ],
)

cc_library(
    name = "draft_file",
    srcs = ["draft_file.cc"],
    hdrs = ["draft_file.h"],
    deps = ["@deps//:absl"],
)

cc_library(
    name = "run_store",
    srcs = ["run_store.cc"],
    hdrs = ["run_store.h"],
    deps = [
        ":draft_file",
        ":fleet_json",
        ":json_size",
        ":report",
        ":report_json",
        "@deps//:absl",
        "@deps//:json",
    ],
)

cc_library(
    name = "test_folder",
    testonly = True,
    hdrs = ["test_folder.h"],
    deps = ["@deps//:gtest"],
)

cc_test(
    name = "run_store_test",
    size = "small",
    srcs = ["run_store_test.cc"],
    deps = [
        ":draft_file",
        ":run_store",
        ":test_folder",
        "@deps//:gtest_main",
    ],
)

cc_test(
    name = "utf8_test",
    size = "small",
    srcs = ["utf8_test.cc"],
    deps = [
        ":utf8",
        "@deps//:gtest_main",
    ],
)

cc_test(
    name = "report_proto_test",
    size = "small",
    srcs = ["report_proto_test.cc"],
    deps = [
        ":report_proto",
        "@deps//:gtest_main",
    ],
)

cc_library(
    name = "threads_report",
    hdrs = ["threads_report.h"],
    deps = [":report"],
)

cc_library(
    name = "threads_json",
    srcs = ["threads_json.cc"],
    hdrs = ["threads_json.h"],
    deps = [
        ":json_size",
        ":threads_report",
        "@deps//:absl",
        "@deps//:json",
    ],
)

cc_library(
    name = "thread_verdict",
    srcs = ["thread_verdict.cc"],
    hdrs = ["thread_verdict.h"],
    deps = [
        ":threads_report",
        "@deps//:absl",
    ],
)

cc_library(
    name = "json_size",
    hdrs = ["json_size.h"],
    deps = ["@deps//:absl"],
)

cc_library(
    name = "test_memory",
    testonly = True,
    hdrs = ["test_memory.h"],
    deps = ["@deps//:gtest"],
)
