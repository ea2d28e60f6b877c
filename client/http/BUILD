package(default_visibility = [
    "//cli:__subpackages__",
    "//client:__subpackages__",
    "//hub:__subpackages__",
])

cc_library(
    name = "http",
    srcs = [
        "curl.cc",
        "curl.h",
        "http.cc",
    ],
    hdrs = ["http.h"],
    linkopts = ["-ldl"],
    deps = [
        "@deps//:absl",
        "@net_deps//:curl_headers",
    ],
)

# libcurl and its libraries, each made to find the others beside itself, and ICU and libstdc++ beside the SQL engine.
genrule(
    name = "engine",
    srcs = ["@net_deps//:curl"],
    outs = ["engine/" + name for name in [
        "libcom_err.so.3",
        "libcrypto.so.3",
        "libcurl.so.4",
        "libgssapi_krb5.so.2",
        "libk5crypto.so.3",
        "libkeyutils.so.1",
        "libkrb5.so.3",
        "libkrb5support.so.0",
        "libnghttp2.so.14",
        "libpsl.so.5",
        "libssh2.so.1",
        "libssl.so.3",
        "libz.so.1",
        "libzstd.so.1",
    ]],
    cmd = """
for library in $(SRCS); do
  copy=$(RULEDIR)/engine/$$(basename $$library)
  $(location @deps//:bin/strip) --strip-unneeded -o $$copy $$library
  chmod u+w $$copy
  $(location @deps//:bin/patchelf) --force-rpath --set-rpath '$$ORIGIN:$$ORIGIN/../sql' $$copy
done
""",
    tools = [
        "@deps//:bin/patchelf",
        "@deps//:bin/strip",
    ],
    visibility = ["//:__pkg__"],
)
