cc_library(
    name = "torch",
    srcs = [
        "abi.cc",
        "inputs.cc",
        "module_listener.cc",
        "range_hooks.cc",
        "self_check.cc",
        "step_tracker.cc",
        "survey.cc",
        "torch_source.cc",
    ],
    hdrs = [
        "abi.h",
        "context_pool.h",
        "inputs.h",
        "module_listener.h",
        "range_hooks.h",
        "range_names.h",
        "self_check.h",
        "step_tracker.h",
        "survey.h",
        "torch_source.h",
    ],
    copts = ["-fno-plt"],
    visibility = ["//agent/sources:__pkg__"],
    deps = [
        "//agent/recorder",
        "//agent/sources:loaded_library",
        "//agent/sources:per_thread",
        "//agent/sources:source",
        "//agent/sources/cpython",
        "//trace:report",
        "//trace:xplane_names",
        "@deps//:absl",
    ],
)

# What needs a PyTorch is in tests/e2e/test_torch*.py.
cc_test(
    name = "torch_test",
    size = "medium",
    srcs = [
        "context_pool_test.cc",
        "inputs_test.cc",
        "step_tracker_test.cc",
    ],
    deps = [
        ":torch",
        "//agent/recorder:test_recorder",
        "//trace:xplane_names",
        "@deps//:gtest_main",
    ],
)
