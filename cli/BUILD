package(default_visibility = ["//cli:__subpackages__"])

cc_binary(
    name = "fleetprof",
    srcs = ["main.cc"],
    visibility = ["//:__pkg__"],
    deps = [
        ":agent_commands",
        ":command",
        ":installation",
        ":serve",
        "//cli/analysis:commands",
        "//cli/completion",
        "//hub/runs:worker",
    ],
)

cc_library(
    name = "serve",
    srcs = ["serve.cc"],
    hdrs = ["serve.h"],
    deps = [
        ":client_options",
        ":command",
        ":credential_options",
        ":interrupt",
        "//hub",
        "//local:settings",
        "@deps//:absl",
    ],
)

cc_library(
    name = "command",
    srcs = ["command.cc"],
    hdrs = ["command.h"],
    deps = [
        ":installation",
        ":output",
        "//local:spare_descriptors",
        "//local:version",
        "@deps//:absl",
        "@deps//:cli11",
    ],
)

cc_library(
    name = "output",
    srcs = ["output.cc"],
    hdrs = ["output.h"],
    deps = [
        "//trace:utf8",
        "//trace/model:wording",
        "@deps//:absl",
        "@deps//:json",
    ],
)

cc_test(
    name = "output_test",
    size = "small",
    srcs = ["output_test.cc"],
    deps = [
        ":output",
        "@deps//:gtest_main",
    ],
)

cc_library(
    name = "agent_commands",
    srcs = [
        "capture.cc",
        "certs.cc",
        "collect.cc",
        "configure.cc",
        "doctor.cc",
        "list.cc",
        "recover.cc",
        "run.cc",
        "start.cc",
        "stop.cc",
        "watch.cc",
    ],
    hdrs = ["agent_commands.h"],
    deps = [
        ":authority",
        ":client_options",
        ":command",
        ":credential_options",
        ":fleet_options",
        ":installation",
        ":interrupt",
        ":results",
        "//agent/ring:recovery",
        "//cli/device_check",
        "//cli/doctor:program",
        "//cli/doctor:target",
        "//cli/doctor:trial_capture",
        "//client:capture",
        "//client:configure",
        "//client:processes",
        "//client/store",
        "//client/store:locate",
        "//client/watch:finding",
        "//client/watch:watcher",
        "//local:credentials",
        "//local:launcher",
        "//local:registry",
        "//local:settings",
        "//local:version",
        "//trace:run_store",
        "//trace/read",
        "@deps//:absl",
        "@deps//:json",
    ],
)

cc_library(
    name = "client_options",
    srcs = ["client_options.cc"],
    hdrs = ["client_options.h"],
    deps = [
        ":command",
        ":credential_options",
        "//client:capture",
        "//client:target",
        "//client/store",
        "//local:settings",
        "@deps//:absl",
    ],
)

cc_library(
    name = "fleet_options",
    srcs = ["fleet_options.cc"],
    hdrs = ["fleet_options.h"],
    deps = [
        ":client_options",
        ":command",
        "//client:processes",
        "//client/store",
        "//local:settings",
        "@deps//:absl",
    ],
)

cc_library(
    name = "results",
    srcs = [
        "fleet_table.cc",
        "fleet_table.h",
        "results.cc",
    ],
    hdrs = ["results.h"],
    deps = [
        ":client_options",
        "//client:capture",
        "//client/store",
        "//local:settings",
        "//trace:fleet_json",
        "//trace:report_json",
        "//trace:run_store",
        "//trace:threads_report",
        "@deps//:absl",
        "@deps//:json",
    ],
)

cc_library(
    name = "interrupt",
    srcs = ["interrupt.cc"],
    hdrs = ["interrupt.h"],
    deps = [":output"],
)

cc_library(
    name = "installation",
    srcs = ["installation.cc"],
    hdrs = ["installation.h"],
    deps = [
        "//local:registry",
        "//local:settings",
        "@deps//:absl",
    ],
)

cc_library(
    name = "credential_options",
    srcs = ["credential_options.cc"],
    hdrs = ["credential_options.h"],
    deps = [
        ":command",
        ":output",
        "//client:channel",
        "//local:settings",
        "@deps//:absl",
    ],
)

cc_library(
    name = "authority",
    srcs = ["authority.cc"],
    hdrs = ["authority.h"],
    deps = [
        "//local:credentials",
        "//local:openssl",
        "@deps//:absl",
        "@deps//:crypto",
    ],
)
