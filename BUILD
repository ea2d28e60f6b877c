load("//tools/bundle:rules.bzl", "bundle")

# What `./dev build` copies to dist/.
bundle(
    name = "dist",
    files = {
        "//agent/include:fleetprof/fleetprof.h": "include/fleetprof/",
        "//cli/completion:fleetprof.bash": "share/bash-completion/completions/fleetprof",
        "//cli/completion:fleetprof.fish": "share/fish/vendor_completions.d/",
        "//cli/completion:fleetprof.zsh": "share/zsh/site-functions/_fleetprof",
        "//client/http:engine": "lib/fleetprof/net/",
        "@net_deps//:ssl/cacert.pem": "lib/fleetprof/net/",
        "//agent/include:fleetprof/plugin.h": "include/fleetprof/",
        "//proto:files": "share/fleetprof/proto/",
        "//tools:check_plugin.py": "share/fleetprof/",
        "//tools/package:fleetprof-config-version.cmake": "lib/cmake/fleetprof/",
        "//tools/package:fleetprof-config.cmake": "lib/cmake/fleetprof/",
        "//tools/package:fleetprof.bzl": "share/fleetprof/",
        "//tools/package:fleetprof.pc": "lib/pkgconfig/",
        "//trace/sql:engine": "lib/fleetprof/sql/",
        "//python:package": "python/fleetprof/",
    },
    libraries = {
        "//agent/engine:libengine.so": "libengine.so",
        "//service:libservice.so": "libservice.so",
    },
    programs = {
        "//cli:fleetprof": "bin/fleetprof",
    },
    standalone = {
        "//agent/loader:libfleetprof.so": "lib/libfleetprof.so",
        "//agent/sources/cnpapi:libfleetprof_cnpapi.so": "lib/fleetprof/",
        "//agent/sources/mspti:libfleetprof_mspti.so": "lib/fleetprof/",
        "//agent/sources/nvtx:libfleetprof_nvtx.so": "lib/fleetprof/",
        "//agent/sources/opencl:libfleetprof_opencl.so": "lib/fleetprof/",
        "//cli/device_check:exercise_device": "lib/fleetprof/",
        "//cli/doctor:trial_host": "lib/fleetprof/",
        "//python:_native.abi3.so": "python/fleetprof/",
    },
    visibility = ["//tests:__subpackages__"],
)
