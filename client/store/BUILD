package(default_visibility = [
    "//cli:__subpackages__",
    "//client:__subpackages__",
    "//hub:__subpackages__",
])

cc_library(
    name = "store",
    srcs = [
        "bucket.cc",
        "bucket.h",
        "cache.cc",
        "cache.h",
        "folder_store.cc",
        "folder_store.h",
        "open_file.cc",
        "open_file.h",
        "paths.h",
        "s3_store.cc",
        "s3_store.h",
        "s3_upload.cc",
        "s3_upload.h",
        "store.cc",
    ],
    hdrs = [
        "scratch_folder.h",
        "store.h",
    ],
    deps = [
        ":aws",
        ":xml",
        "//client/http",
        "//local:openssl",
        "//local:registry",
        "//local:settings",
        "//trace:draft_file",
        "//trace:run_store",
        "@deps//:absl",
    ],
)

cc_library(
    name = "aws",
    srcs = [
        "aws_credentials.cc",
        "aws_settings.cc",
    ],
    hdrs = [
        "aws_credentials.h",
        "aws_settings.h",
    ],
    visibility = ["//visibility:private"],
    deps = [
        ":xml",
        "//client/http",
        "//local:text_file",
        "@deps//:absl",
        "@deps//:json",
    ],
)

cc_library(
    name = "locate",
    srcs = [
        "locate.cc",
        "paths.h",
    ],
    hdrs = ["locate.h"],
    deps = [
        ":store",
        "//trace/read",
        "@deps//:absl",
    ],
)

cc_test(
    name = "store_test",
    size = "small",
    srcs = ["store_test.cc"],
    visibility = ["//tests:__pkg__"],
    deps = [
        ":aws",
        ":store",
        "//trace:test_folder",
        "@deps//:gtest_main",
    ],
)

cc_library(
    name = "xml",
    srcs = ["xml.cc"],
    hdrs = ["xml.h"],
    visibility = [
        "//client:__pkg__",
        "//tests/fuzz:__pkg__",
    ],
    deps = ["@deps//:absl"],
)
