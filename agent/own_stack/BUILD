cc_library(
    name = "own_stack",
    srcs = ["own_stack.cc"],
    hdrs = ["own_stack.h"],
    linkopts = ["-pthread"],
    visibility = ["//agent:__subpackages__"],
)
