# What client/target.h needs to turn a name, a job or a selector into endpoints.

package(default_visibility = ["//client:__subpackages__"])

cc_library(
    name = "address",
    srcs = [
        "address.cc",
        "host_list.cc",
    ],
    hdrs = [
        "address.h",
        "host_list.h",
    ],
    deps = [
        "//client:endpoint",
        "@deps//:absl",
    ],
)

cc_library(
    name = "program",
    srcs = ["program.cc"],
    hdrs = ["program.h"],
    deps = ["@deps//:absl"],
)

cc_library(
    name = "slurm",
    srcs = ["slurm.cc"],
    hdrs = ["slurm.h"],
    deps = [
        ":address",
        ":program",
    ],
)

cc_library(
    name = "kubernetes",
    srcs = [
        "json_path.h",
        "kubeconfig.cc",
        "kubeconfig.h",
        "kubernetes.cc",
    ],
    hdrs = ["kubernetes.h"],
    deps = [
        ":address",
        ":program",
        ":yaml",
        "//client/http",
        "//local:settings",
        "//local:text_file",
        "//trace:json_size",
        "@deps//:json",
    ],
)

cc_library(
    name = "yaml",
    srcs = ["yaml.cc"],
    hdrs = ["yaml.h"],
    visibility = [
        "//client:__pkg__",
        "//tests/fuzz:__pkg__",
    ],
    deps = [
        "@deps//:absl",
        "@deps//:json",
        "@net_deps//:yaml",
    ],
)
