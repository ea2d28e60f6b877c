load("//tools/bundle:standalone.bzl", "standalone_library")

# Outside Bazel: cc -shared -fPIC -I dist/include plugin.c -o libcopy_engine.so
standalone_library(
    name = "libcopy_engine.so",
    srcs = [
        "copy_engine.h",
        "plugin.c",
    ],
    is_cpp = False,
    exports = ["fleetprof_open_plugin"],
    deps = ["//agent/include:plugin"],
)

cc_binary(
    name = "copy_engine",
    srcs = [
        "copy_engine.c",
        "copy_engine.h",
    ],
    linkopts = [
        "-pthread",
        "-Wl,--export-dynamic-symbol=engine_set_observer",
    ],
)
