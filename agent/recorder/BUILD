package(default_visibility = [
    "//agent:__subpackages__",
    "//benchmarks:__subpackages__",
    "//tests:__subpackages__",
])

cc_library(
    name = "clock",
    srcs = ["clock.cc"],
    hdrs = ["clock.h"],
    deps = [
        "//local:processor",
        "//local:registry",
    ],
)

cc_library(
    name = "recorder",
    srcs = [
        "alarm.cc",
        "chunk_pool.cc",
        "loan.h",
        "recorder_buffers.cc",
        "recorder_events.cc",
        "recorder_windows.cc",
        "thread_writer.cc",
    ],
    hdrs = [
        "alarm.h",
        "chunk.h",
        "chunk_pool.h",
        "event.h",
        "recorder.h",
        "seats.h",
        "step_counter.h",
        "thread_writer.h",
    ],
    deps = [
        ":clock",
        "//agent/include:headers",
        "//local:source_names",
        "@deps//:absl",
    ],
)

cc_library(
    name = "recording",
    srcs = ["recording.cc"],
    hdrs = ["recording.h"],
    deps = [
        ":recorder",
        "//trace:report",
    ],
)

cc_library(
    name = "test_recorder",
    testonly = True,
    hdrs = ["test_recorder.h"],
    deps = [
        ":recorder",
        ":recording",
        "@deps//:gtest",
    ],
)

cc_test(
    name = "clock_test",
    size = "medium",
    srcs = ["clock_test.cc"],
    deps = [
        ":clock",
        "@deps//:gtest_main",
    ],
)

cc_test(
    name = "recorder_test",
    size = "medium",
    srcs = [
        "recorder_test.cc",
        "recorder_threads_test.cc",
    ],
    deps = [
        ":test_recorder",
        "@deps//:gtest_main",
    ],
)
