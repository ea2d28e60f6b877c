# tests/harness/cuda.py compiles the stand-ins against each supported release. These targets are for the linters and
# the benchmarks.

cc_library(
    name = "records",
    hdrs = [
        "records.h",
        "work.h",
    ],
    visibility = ["//benchmarks:__subpackages__"],
    deps = ["@device_headers//:cuda"],
)

cc_library(
    name = "stand_ins",
    testonly = True,
    srcs = [
        "cupti.cc",
        "driver.cc",
        "launches.cc",
    ],
    deps = [":records"],
)
