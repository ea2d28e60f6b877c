load("@level_zero//:found.bzl", "FOUND")
load("//tools/bundle:standalone.bzl", "standalone_library")

# Stands in for Intel's driver, under the real loader: ZE_ENABLE_ALT_DRIVERS names it.
[standalone_library(
    name = "libze_stand_in.so",
    srcs = [
        "commands.cc",
        "device.cc",
        "objects.cc",
        "objects.h",
        "tables.cc",
    ],
    visibility = ["//benchmarks:__subpackages__"],
    exports = [
        "standin_*",
        "ze*ProcAddrTable",
    ],
    deps = ["@level_zero//:headers"],
) for _ in range(1 if FOUND else 0)]
