# The end-to-end tests compile these against dist/, as a user would. This target is for the linters.
cc_library(
    name = "hosts",
    testonly = True,
    srcs = [
        "c_api.c",
        "cpp_api.cc",
        "deadlock.c",
        "forks_amid_threads.c",
        "starved.c",
    ],
    # Each has a main, so they cannot be linked together.
    linkstatic = True,
    deps = ["//agent/include:headers"],
)

cc_binary(
    name = "nvtx",
    srcs = ["nvtx.c"],
    linkopts = [
        "-ldl",
        "-pthread",
    ],
    deps = ["@device_headers//:cuda"],
)
