load(":rules.bzl", "private_libraries")

package(default_visibility = ["//visibility:public"])

exports_files(["privatize.py"])

cc_binary(
    name = "libisolation.so",
    srcs = ["isolation.c"],
    copts = ["-fno-sanitize=all"],
    linkopts = [
        "-fno-sanitize=all",
        "-Wl,--as-needed",
    ],
    linkshared = True,
)

# All that a bundle may draw on. It takes only what its binaries need.
private_libraries(
    name = "libraries",
    names = [
        "libgrpc++.so",
        "libgrpc++_reflection.so",
        "libzstd.so",
    ],
)
