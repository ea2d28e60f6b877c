load(":rules.bzl", "cc_proto")

package(default_visibility = [
    "//agent/export:__pkg__",
    "//benchmarks:__subpackages__",
    "//client:__subpackages__",
    "//service:__subpackages__",
    "//tests:__subpackages__",
    "//trace:__subpackages__",
])

cc_proto(
    name = "xplane",
    src = "xplane.proto",
)

cc_proto(
    name = "profiler_service",
    src = "profiler_service.proto",
    services = True,
)

cc_proto(
    name = "agent",
    src = "agent.proto",
    services = True,
)

cc_proto(
    name = "health",
    src = "health.proto",
)

filegroup(
    name = "files",
    srcs = glob(["*.proto"]),
    visibility = ["//:__pkg__"],
)
