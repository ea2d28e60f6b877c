package(default_visibility = ["//tests:__subpackages__"])

cc_library(
    name = "access",
    srcs = [
        "caller.cc",
        "connections.cc",
        "gate.cc",
    ],
    hdrs = [
        "caller.h",
        "connections.h",
        "gate.h",
    ],
    deps = [
        "//local:credentials",
        "//local:openssl",
        "//local:settings",
        "@deps//:crypto",
        "@deps//:grpc",
    ],
)

cc_library(
    name = "calls",
    srcs = [
        "call_status.cc",
        "neighbours.cc",
    ],
    hdrs = [
        "call_status.h",
        "neighbours.h",
        "waiting.h",
    ],
    deps = [
        ":access",
        "//agent/out_of_memory:status",
        "//agent/session:control",
        "//local:registry",
        "//trace:utf8",
        "@deps//:grpc",
    ],
)

cc_library(
    name = "agent_service",
    srcs = [
        "agent_messages.cc",
        "agent_messages.h",
        "agent_service.cc",
    ],
    hdrs = ["agent_service.h"],
    deps = [
        ":calls",
        "//local:version",
        "//proto:agent_grpc",
        "//trace:checksum",
        "//trace:report_proto",
        "@deps//:zstd",
    ],
)

cc_library(
    name = "xprof_service",
    srcs = [
        "xprof_service.cc",
        "xprof_sessions.cc",
        "xprof_sessions.h",
    ],
    hdrs = ["xprof_service.h"],
    deps = [
        ":calls",
        "//proto:profiler_service_grpc",
        "//trace:threads_report",
    ],
)

cc_library(
    name = "server",
    srcs = ["server.cc"],
    hdrs = ["server.h"],
    deps = [
        ":access",
        ":agent_service",
        ":xprof_service",
        "//local:tls_files",
        "//proto:health",
        "@deps//:grpc_reflection",
    ],
)

cc_binary(
    name = "libservice.so",
    srcs = ["entry.cc"],
    linkopts = [
        "-Wl,--version-script=$(location //agent/loader:exports.lds)",
        "-Wl,-z,defs",
    ],
    linkshared = True,
    visibility = ["//:__pkg__"],
    deps = [
        ":server",
        "//agent/loader:abi",
        "//agent/loader:exports.lds",
        "//local:openssl",
        "//local:version",
    ],
)

cc_test(
    name = "server_test",
    size = "medium",
    srcs = ["server_test.cc"],
    deps = [
        ":server",
        "//agent/session:test_host",
        "@deps//:gtest_main",
    ],
)
