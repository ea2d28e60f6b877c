load("//tools/bundle:standalone.bzl", "standalone_library")

standalone_library(
    name = "libraw_cupti.so",
    srcs = ["raw_cupti.cc"],
    visibility = ["//tests:__subpackages__"],
    exports = ["raw_*"],
    deps = ["@device_headers//:cuda"],
)
