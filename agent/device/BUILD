package(default_visibility = [
    "//agent:__subpackages__",
    "//benchmarks:__subpackages__",
    "//tests:__subpackages__",
])

# All that a vendor's back end needs.
cc_library(
    name = "device_source",
    srcs = ["clock_track.cc"],
    hdrs = [
        "clock_track.h",
        "device_source.h",
        "record.h",
    ],
    deps = ["//agent/sources:source"],
)

cc_library(
    name = "activity",
    srcs = [
        "activity.cc",
        "callers.cc",
        "callers.h",
        "work_text.cc",
    ],
    hdrs = [
        "activity.h",
        "mapped_vector.h",
        "nearly_sorted.h",
        "work_text.h",
    ],
    deps = [
        ":device_source",
        "//agent/recorder:recording",
    ],
)

cc_test(
    name = "activity_test",
    size = "medium",
    srcs = ["activity_test.cc"],
    deps = [
        ":activity",
        "@deps//:gtest_main",
    ],
)
