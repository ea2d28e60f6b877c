# Outside Bazel, compile with -I dist/include and link with -L dist/lib -lfleetprof.

cc_binary(
    name = "heat",
    srcs = [
        "heat.c",
        "//agent/loader:libfleetprof.so",
    ],
    deps = ["//agent/include:headers"],
)
