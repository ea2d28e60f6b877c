# Only the benchmarks need it, so the tests do not wait for it.
cc_binary(
    name = "crowd",
    testonly = True,
    srcs = ["crowd.cc"],
    tags = ["manual"],
    visibility = ["//benchmarks:__pkg__"],
    deps = ["//proto:agent_grpc"],
)
