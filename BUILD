load("//tools/bundle:rules.bzl", "bundle")

# What `./dev build` copies to dist/.
bundle(
    name = "dist",
    files = {
        "//agent/include:fleetprof/fleetprof.h": "include/fleetprof/",
    },
    libraries = {
    },
    programs = {
        "//cli:fleetprof": "bin/fleetprof",
    },
    standalone = {
    },
    visibility = ["//tests:__subpackages__"],
)
