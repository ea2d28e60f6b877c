exports_files(
    glob(["fleetprof.*"]),
    visibility = ["//:__pkg__"],
)

cc_library(
    name = "completion",
    srcs = [
        "completion.cc",
        "scripts.h",
        "suggest.cc",
        "suggest.h",
    ],
    hdrs = ["completion.h"],
    visibility = ["//cli:__pkg__"],
    deps = [
        "//cli:command",
        "//local:registry",
        "//local:source_names",
        "@deps//:absl",
    ],
)

# Each script as a constant that is named for its shell: kBash.
genrule(
    name = "scripts",
    srcs = glob(["fleetprof.*"]),
    outs = ["scripts.h"],
    cmd = """
for script in $(SRCS); do
  shell=$${script##*.}
  printf 'inline constexpr char k%s[] = R"script(%s\\n)script";\\n' "$${shell^}" "$$(cat $$script)"
done >$@
""",
)
