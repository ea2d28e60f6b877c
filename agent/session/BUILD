package(default_visibility = [
    "//agent:__subpackages__",
    "//tests:__subpackages__",
])

cc_library(
    name = "control",
    hdrs = ["control.h"],
    visibility = [
        "//agent:__subpackages__",
        "//service:__subpackages__",
    ],
    deps = [
        "//agent/export",
        "//local:settings",
        "//trace:digest",
        "//trace:report",
    ],
)

cc_library(
    name = "host",
    hdrs = ["host.h"],
    deps = [
        "//agent/out_of_memory:status",
        "//agent/sources:source",
    ],
)

cc_library(
    name = "limits",
    srcs = [
        "cgroup.cc",
        "memory_ledger.cc",
        "pacer.cc",
    ],
    hdrs = [
        "cgroup.h",
        "memory_ledger.h",
        "pacer.h",
    ],
    deps = [
        "//agent/out_of_memory:survive",
        "//agent/recorder:clock",
        "//local:locked",
        "//local:registry",
        "//local:settings",
        "//trace:threads_report",
        "@deps//:absl",
    ],
)

cc_library(
    name = "overhead",
    srcs = ["overhead.cc"],
    hdrs = ["overhead.h"],
    deps = ["//local:source_names"],
)

cc_library(
    name = "capture",
    srcs = [
        "backing.cc",
        "capture.cc",
        "core.cc",
        "explain.cc",
        "flight_recorder.cc",
        "predecessors.cc",
        "shedder.cc",
        "source_runner.cc",
        "triggers.cc",
    ],
    hdrs = [
        "backing.h",
        "call_box.h",
        "capture.h",
        "core.h",
        "explain.h",
        "flight_recorder.h",
        "predecessors.h",
        "shedder.h",
        "source_runner.h",
        "triggers.h",
    ],
    deps = [
        ":control",
        ":host",
        ":limits",
        ":overhead",
        "//agent/device:activity",
        "//agent/export:digest",
        "//agent/export:xspace_export",
        "//agent/ring",
        "//agent/ring:recovery",
        "//agent/ring:ring_file",
        "//agent/sources:all_sources",
        "//agent/sources:loaded_library",
        "//local:launcher",
        "//trace:report_json",
    ],
)

cc_library(
    name = "controller",
    srcs = [
        "controller.cc",
        "controller_ring.cc",
    ],
    hdrs = ["controller.h"],
    deps = [":capture"],
)

cc_library(
    name = "save",
    srcs = ["save.cc"],
    hdrs = ["save.h"],
    deps = [
        "//agent/export",
        "//trace:run_store",
    ],
)

cc_library(
    name = "whole_run",
    srcs = ["whole_run.cc"],
    hdrs = ["whole_run.h"],
    deps = [
        ":capture",
        ":save",
        "//agent/ring:spool",
    ],
)

cc_library(
    name = "test_host",
    testonly = True,
    hdrs = ["test_host.h"],
    visibility = [
        "//agent:__subpackages__",
        "//service:__pkg__",
        "//tests/fuzz:__pkg__",
    ],
    deps = [":controller"],
)

cc_test(
    name = "session_test",
    size = "medium",
    srcs = [
        "controller_test.cc",
        "limits_test.cc",
        "model_test.cc",
        "overhead_test.cc",
        "triggers_test.cc",
    ],
    data = [
        "//agent/sources:libsample_gnu.so",
        "//agent/sources:libsample_sysv.so",
    ],
    deps = [
        ":test_host",
        "//agent/sources:loaded_library",
        "@deps//:gtest_main",
    ],
)

# Apart, since it replaces operator new.
cc_test(
    name = "out_of_memory_test",
    size = "medium",
    srcs = ["out_of_memory_test.cc"],
    deps = [
        ":test_host",
        "//agent/out_of_memory:status",
        "@deps//:gtest_main",
    ],
)
