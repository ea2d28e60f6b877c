cc_library(
    name = "sql",
    srcs = [
        "database.cc",
        "duckdb.cc",
        "table_function.cc",
        "tables.cc",
    ],
    hdrs = [
        "database.h",
        "duckdb.h",
        "table_function.h",
        "tables.h",
    ],
    linkopts = ["-ldl"],
    visibility = ["//cli:__subpackages__"],
    deps = [
        "//trace:utf8",
        "//trace/analysis:losses",
        "//trace/analysis:steps",
        "//trace/convert:output_file",
        "//trace/model",
        "//trace/model:timeline",
        "@deps//:absl",
    ],
)

# DuckDB and its libraries, each made to find the others beside itself. They share no symbol with the command, whose own
# libraries all have private names. An RPATH, unlike a RUNPATH, comes before the user's LD_LIBRARY_PATH.
genrule(
    name = "engine",
    srcs = ["@data_deps//:duckdb"],
    outs = ["engine/" + name for name in [
        "libduckdb.so",
        "libicudata.so.78",
        "libicui18n.so.78",
        "libicuuc.so.78",
        "libstdc++.so.6",
    ]],
    cmd = """
for library in $(SRCS); do
  copy=$(RULEDIR)/engine/$$(basename $$library)
  $(location @deps//:bin/strip) --strip-unneeded -o $$copy $$library
  chmod u+w $$copy
  $(location @deps//:bin/patchelf) --force-rpath --set-rpath '$$ORIGIN' $$copy
done
""",
    tools = [
        "@deps//:bin/patchelf",
        "@deps//:bin/strip",
    ],
    visibility = ["//:__pkg__"],
)
