cc_library(
    name = "python",
    srcs = [
        "function_names.cc",
        "python_source.cc",
    ],
    hdrs = [
        "call_stack.h",
        "function_names.h",
        "python_source.h",
    ],
    visibility = ["//agent/sources:__pkg__"],
    deps = [
        "//agent/recorder",
        "//agent/sources:per_thread",
        "//agent/sources:source",
        "//agent/sources/cpython",
        "@deps//:absl",
    ],
)

cc_test(
    name = "python_test",
    size = "medium",
    srcs = ["python_test.cc"],
    deps = [
        ":python",
        "@deps//:gtest_main",
    ],
)
