cc_binary(
    name = "puppet",
    testonly = True,
    srcs = [
        "puppet.cc",
        "//agent/loader:libfleetprof.so",
    ],
    linkopts = ["-pthread"],
    deps = ["//agent/include:headers"],
)
