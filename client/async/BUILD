package(default_visibility = ["//client:__subpackages__"])

cc_library(
    name = "async",
    srcs = [
        "loop.cc",
        "turns.cc",
    ],
    hdrs = [
        "loop.h",
        "round.h",
        "task.h",
        "turns.h",
    ],
    deps = [
        "@deps//:absl",
        "@deps//:grpc",
    ],
)

cc_test(
    name = "async_test",
    size = "small",
    srcs = ["async_test.cc"],
    deps = [
        ":async",
        "@deps//:gtest_main",
    ],
)
