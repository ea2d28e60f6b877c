cc_library(
    name = "cpu_history",
    srcs = ["cpu_history.cc"],
    hdrs = ["cpu_history.h"],
    deps = ["//trace:threads_report"],
)

cc_library(
    name = "threads",
    srcs = [
        "python_stacks.cc",
        "python_stacks.h",
        "tasks.cc",
        "tasks.h",
        "threads_source.cc",
    ],
    hdrs = ["threads_source.h"],
    visibility = ["//agent/sources:__pkg__"],
    deps = [
        ":cpu_history",
        "//agent/recorder:clock",
        "//agent/session:limits",
        "//agent/sources:source",
        "//agent/sources/cpython",
        "//local:registry",
        "//trace:thread_verdict",
        "@deps//:absl",
    ],
)

cc_test(
    name = "cpu_history_test",
    size = "small",
    srcs = ["cpu_history_test.cc"],
    deps = [
        ":cpu_history",
        "@deps//:gtest_main",
    ],
)
