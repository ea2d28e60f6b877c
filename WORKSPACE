workspace(name = "fleetprof")

load("//third_party:environment.bzl", "environment_repository")
load("//third_party:sdk.bzl", "sdk_repository")

local_repository(
    name = "rules_cc",
    path = "third_party/stubs/rules_cc",
)

environment_repository(
    name = "deps",
    build_file = "//third_party:deps.BUILD",
    variable = "FLEETPROF_BUILD_ENV",
)

environment_repository(
    name = "data_deps",
    build_file = "//third_party:data_deps.BUILD",
    folders = [
        "include",
        "lib",
    ],
    variable = "FLEETPROF_DATA_ENV",
)

sdk_repository(
    name = "level_zero",
    sign = "ze_api.h",
    variable = "FLEETPROF_LEVEL_ZERO_HEADERS",
)

sdk_repository(
    name = "xpti_sdk",
    include = "include",
    sign = "include/xpu/xpti.h",
    variable = "FLEETPROF_XPTI_SDK",
)

environment_repository(
    name = "device_headers",
    build_file = "//third_party:device_headers.BUILD",
    folders = [
        "include",
        "lib",
        "targets",
    ],
    variable = "FLEETPROF_DEVICES_ENV",
)

environment_repository(
    name = "net_deps",
    build_file = "//third_party:net_deps.BUILD",
    folders = [
        "include",
        "lib",
        "ssl",
    ],
    variable = "FLEETPROF_NET_ENV",
)

environment_repository(
    name = "hub_deps",
    build_file = "//third_party:hub_deps.BUILD",
    folders = [
        "bin",
        "include",
    ],
    variable = "FLEETPROF_HUB_ENV",
)
