# The page, bundled and linked in as data. A change here costs no C++ compile.

genrule(
    name = "bundle",
    srcs = glob([
        "**/*.css",
        "**/*.ts",
    ]) + ["tsconfig.json"],
    outs = [
        "app.css",
        "app.js",
    ],
    cmd = "$(location @hub_deps//:bin/esbuild) app=$(location main.ts) app=$(location styles/all.css) --bundle " +
          "--minify --format=esm --target=es2022 --preserve-symlinks --log-level=warning --outdir=$(RULEDIR)",
    tools = ["@hub_deps//:bin/esbuild"],
)

genrule(
    name = "embed",
    srcs = [
        "icon.svg",
        "index.html",
        ":bundle",
    ],
    outs = ["page.s"],
    cmd = "$(location embed.sh) $(SRCS) >$@",
    tools = ["embed.sh"],
)

cc_library(
    name = "page",
    srcs = ["page.s"],
    visibility = ["//hub/api:__pkg__"],
)
