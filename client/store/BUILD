package(default_visibility = [
    "//cli:__subpackages__",
    "//client:__subpackages__",
    "//hub:__subpackages__",
])

cc_library(
    name = "store",
    hdrs = ["store.h"],
    deps = [
        "//trace:run_store",
        "@deps//:absl",
    ],
)
