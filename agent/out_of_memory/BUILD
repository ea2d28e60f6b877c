package(default_visibility = [
    "//agent:__subpackages__",
    "//service:__pkg__",
])

cc_library(
    name = "survive",
    hdrs = ["survive.h"],
)

cc_library(
    name = "status",
    hdrs = ["status.h"],
    deps = [
        ":survive",
        "@deps//:absl",
    ],
)
