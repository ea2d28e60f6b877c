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
        "yaml.cc",
        "yaml.h",
    ],
    hdrs = ["kubernetes.h"],
    deps = [
        ":address",
        ":program",
        "//client/http",
        "//local:settings",
        "//local:text_file",
        "@deps//:json",
        "@net_deps//:yaml",
    ],
)
