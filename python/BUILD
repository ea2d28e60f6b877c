package(default_visibility = ["//:__pkg__"])

filegroup(
    name = "package",
    srcs = glob([
        "fleetprof/*.py",
        "fleetprof/*.pyi",
    ]) + ["fleetprof/py.typed"],
)

# In C, so that it needs no C++ runtime. Python's symbols come from the interpreter that loads it.
cc_binary(
    name = "_native.abi3.so",
    srcs = glob([
        "native/*.c",
        "native/*.h",
    ]),
    copts = [
        "-fno-plt",
        "-fvisibility=hidden",
    ],
    linkopts = [
        "-Wl,--as-needed",
        "-ldl",
    ],
    linkshared = True,
    deps = [
        "//agent/include:headers",
        "@deps//:python_headers",
    ],
)
