package(default_visibility = ["//tests:__subpackages__"])

exports_files(["exports.lds"])

cc_library(
    name = "abi",
    hdrs = ["abi.h"],
    visibility = [
        "//agent:__subpackages__",
        "//service:__pkg__",
    ],
    deps = ["//agent/include:headers"],
)

cc_binary(
    name = "libfleetprof.so",
    srcs = [
        "agent.cc",
        "agent.h",
        "api.cc",
        "descriptors.cc",
        "descriptors.h",
        "doorman.cc",
        "doorman.h",
        "environment.cc",
        "environment.h",
        "injection.cc",
        "injection.h",
        "libraries.cc",
        "libraries.h",
        "listeners.cc",
        "listeners.h",
        "switches.h",
        "threads.cc",
        "threads.h",
    ],
    copts = ["-fvisibility=hidden"],
    # Bazel's toolchain would add the shared C++ library, which the host may have in another version.
    features = ["-default_link_libs"],
    linkopts = [
        "-Wl,-soname,libfleetprof.so",
        "-Wl,--version-script=$(location exports.lds)",
        "-Wl,-z,nodelete,-z,defs",
        "-l:libstdc++.a",
        "-static-libgcc",
        "-ldl",
        "-lpthread",
        "-Wl,--as-needed",
    ],
    linkshared = True,
    visibility = ["//visibility:public"],
    deps = [
        "exports.lds",
        ":abi",
        "//agent/out_of_memory:survive",
        "//agent/own_stack",
        "//local:registry",
        "//local:settings",
        "//local:spare_descriptors",
        "//local:version",
    ],
)
