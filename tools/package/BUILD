load("//tools/bundle:rules.bzl", "bundle")

package(default_visibility = ["//:__pkg__"])

exports_files([
    "fleetprof.bzl",
    "fleetprof-config.cmake",
])

[genrule(
    name = "write_" + template.removesuffix(".in"),
    srcs = [
        template,
        "//local:version.h",
    ],
    outs = [template.removesuffix(".in")],
    cmd = """
version=$$(sed -n 's/.*kVersion.* = "\\(.*\\)";/\\1/p' $(location //local:version.h))
test -n "$$version"
sed "s/@VERSION@/$$version/" $(location %s) >$@
""" % template,
) for template in glob(["*.in"])]

cc_binary(
    name = "launcher",
    srcs = [
        "launcher.c",
        "version.h",
    ],
    features = ["-default_link_libs"],
)

# What only the wheel has.
bundle(
    name = "wheel",
    standalone = {":launcher": "fleetprof"},
)
