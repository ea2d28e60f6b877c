# What the agents and the command must agree on. The targets that the loader links need only the C++ library.

package(default_visibility = [
    "//agent:__subpackages__",
    "//benchmarks:__subpackages__",
    "//cli:__subpackages__",
    "//client:__subpackages__",
    "//hub:__subpackages__",
    "//service:__subpackages__",
    "//tests:__subpackages__",
])

exports_files(
    ["version.h"],
    visibility = ["//tools/package:__pkg__"],
)

cc_library(
    name = "version",
    hdrs = ["version.h"],
)

cc_library(
    name = "spare_descriptors",
    hdrs = ["spare_descriptors.h"],
)

cc_library(
    name = "locked",
    hdrs = ["locked.h"],
)

cc_library(
    name = "source_names",
    hdrs = ["source_names.h"],
)

cc_library(
    name = "settings",
    srcs = [
        "settings.cc",
        "trigger_rule.cc",
        "values.cc",
    ],
    hdrs = [
        "settings.h",
        "trigger_rule.h",
        "values.h",
    ],
    deps = [":source_names"],
)

cc_test(
    name = "settings_test",
    size = "small",
    srcs = [
        "settings_test.cc",
        "trigger_rule_test.cc",
        "values_test.cc",
    ],
    deps = [
        ":settings",
        "@deps//:gtest_main",
    ],
)

cc_library(
    name = "registry",
    srcs = ["registry.cc"],
    hdrs = ["registry.h"],
    deps = [":settings"],
)

cc_test(
    name = "registry_test",
    size = "small",
    srcs = ["registry_test.cc"],
    deps = [
        ":registry",
        "@deps//:gtest_main",
    ],
)

cc_library(
    name = "launcher",
    srcs = ["launcher.cc"],
    hdrs = ["launcher.h"],
    deps = [
        ":registry",
        ":settings",
    ],
)

cc_test(
    name = "launcher_test",
    size = "small",
    srcs = ["launcher_test.cc"],
    deps = [
        ":launcher",
        "@deps//:gtest_main",
    ],
)

cc_library(
    name = "text_file",
    srcs = ["text_file.cc"],
    hdrs = ["text_file.h"],
    deps = ["@deps//:absl"],
)

cc_library(
    name = "openssl",
    srcs = ["openssl.cc"],
    hdrs = ["openssl.h"],
    deps = ["@deps//:crypto"],
)

cc_library(
    name = "credentials",
    srcs = ["credentials.cc"],
    hdrs = ["credentials.h"],
    linkopts = ["-lssl"],
    deps = [
        ":openssl",
        ":text_file",
        "@deps//:absl",
        "@deps//:crypto",
    ],
)

cc_library(
    name = "tls_files",
    srcs = ["tls_files.cc"],
    hdrs = ["tls_files.h"],
    deps = [
        ":credentials",
        ":openssl",
        "@deps//:absl",
        "@deps//:grpc",
    ],
)

cc_library(
    name = "processor",
    hdrs = ["processor.h"],
    visibility = [
        "//agent/recorder:__pkg__",
        "//benchmarks:__pkg__",
        "//trace:__pkg__",
    ],
)
