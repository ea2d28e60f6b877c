cc_binary(
    name = "restless",
    testonly = True,
    srcs = [
        "restless.cc",
        "//agent/loader:libfleetprof.so",
    ],
    linkopts = [
        "-ldl",
        "-pthread",
    ],
    visibility = ["//tests/soak:__pkg__"],
    deps = ["//agent/include:headers"],
)

cc_binary(
    name = "racers",
    testonly = True,
    srcs = ["racers.cc"],
    visibility = ["//tests/soak:__pkg__"],
    deps = [
        "//proto:agent_grpc",
        "//proto:xplane",
    ],
)
