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

# For a back end whose vendor fills no buffers of ours.
cc_library(
    name = "device_log",
    srcs = [
        "device_log.cc",
        "offset_track.cc",
        "record_cache.cc",
    ],
    hdrs = [
        "device_log.h",
        "offset_track.h",
        "record_cache.h",
    ],
    deps = [":device_source"],
)

cc_test(
    name = "device_log_test",
    size = "medium",
    srcs = ["device_log_test.cc"],
    deps = [
        ":activity",
        ":device_log",
        "@deps//:gtest_main",
    ],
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
        "//trace:xplane_names",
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
