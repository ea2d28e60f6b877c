cc_binary(
    name = "search_service",
    srcs = [
        "index.cc",
        "index.h",
        "main.cc",
        "//agent/loader:libfleetprof.so",
    ],
    linkopts = ["-pthread"],
    deps = ["//agent/include:headers"],
)
