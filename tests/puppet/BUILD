cc_binary(
    name = "puppet",
    testonly = True,
    srcs = [
        "puppet.cc",
        "//agent/loader:libfleetprof.so",
    ],
    linkopts = ["-pthread"],
    visibility = ["//tests/soak:__pkg__"],
    deps = ["//agent/include:headers"],
)

cc_binary(
    name = "worker",
    testonly = True,
    srcs = [
        "worker.cc",
        "//agent/loader:libfleetprof.so",
    ],
    linkopts = ["-pthread"],
    visibility = ["//benchmarks:__pkg__"],
    deps = ["//agent/include:headers"],
)
