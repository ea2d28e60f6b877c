# Fuzz targets. target.h says what one is, and tests/soak/fuzz.py runs them at length.

cc_library(
    name = "targets",
    testonly = True,
    srcs = [
        "device.cc",
        "http.cc",
        "index.cc",
        "mutate.cc",
        "readers.cc",
        "recordings.cc",
        "recordings.h",
        "ring.cc",
        "rpc.cc",
        "target.cc",
        "targets.cc",
        "traces.cc",
        "traces.h",
    ],
    hdrs = [
        "all.h",
        "mutate.h",
        "target.h",
    ],
    # Like tests, they take longer to optimise than to run. The linker may pick their copies of the library's templates,
    # so those check their bounds.
    copts = [
        "-O0",
        "-U_FORTIFY_SOURCE",
        "-D_GLIBCXX_ASSERTIONS",
    ],
    deps = [
        "//agent/device:device_log",
        "//agent/export:digest",
        "//agent/export:xspace_export",
        "//agent/ring:recovery",
        "//agent/session:test_host",
        "//agent/sources/cupti:buffers",
        "//client:target",
        "//client/discovery:yaml",
        "//client/store:xml",
        "//hub",
        "//hub/runs:worker",
        "//service:agent_service",
        "//service:xprof_service",
        "//trace/analysis:delays_json",
        "//trace/analysis:results_json",
        "//trace/convert",
        "//trace/index",
        "//trace/index:digest",
        "//trace/index:writer",
        "//trace/read",
        "@deps//:json",
    ],
)

cc_test(
    name = "fuzz_test",
    size = "medium",
    srcs = ["fuzz_test.cc"],
    deps = [
        ":targets",
        "@deps//:gtest",
    ],
)

cc_library(
    name = "libfuzzer",
    testonly = True,
    srcs = ["libfuzzer.cc"],
    deps = [":targets"],
    alwayslink = True,
)

# tools/soak.sh builds it, with --config=fuzz and libFuzzer's archive.
cc_binary(
    name = "fuzzer",
    testonly = True,
    linkopts = ["-Wl,--wrap=__sanitizer_cov_trace_pc"],
    tags = ["manual"],
    deps = [":libfuzzer"],
)
