load("//tools/bundle:rules.bzl", "bundle")

# What `./dev build` copies to dist/.
bundle(
    name = "dist",
    files = {
        "//agent/include:fleetprof/fleetprof.h": "include/fleetprof/",
        "//python:package": "python/fleetprof/",
    },
    libraries = {
    },
    programs = {
        "//cli:fleetprof": "bin/fleetprof",
    },
    standalone = {
        "//python:_native.abi3.so": "python/fleetprof/",
    },
    visibility = ["//tests:__subpackages__"],
)
