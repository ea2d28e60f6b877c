"""Makes an installed fleetprof a Bazel repository. Its BUILD file needs only:

    load(":share/fleetprof/fleetprof.bzl", "fleetprof")
    fleetprof()
"""

load("@rules_cc//cc:defs.bzl", "cc_library")

def fleetprof(name = "fleetprof"):
    """Defines the agent to link, ":headers" for a plug-in, and the command ":bin/fleetprof".

    Args:
      name: The agent's target.
    """
    cc_library(
        name = "headers",
        hdrs = native.glob(["include/fleetprof/*.h"]),
        includes = ["include"],
        visibility = ["//visibility:public"],
    )
    cc_library(
        name = name,
        srcs = ["lib/libfleetprof.so"],
        # What the agent loads when it is first used.
        data = native.glob(["lib/fleetprof/*.so*"]),
        visibility = ["//visibility:public"],
        deps = [":headers"],
    )
    native.exports_files(["bin/fleetprof"])
