load("@rules_cc//cc:defs.bzl", "cc_binary")

cc_binary(
    name = "primes",
    srcs = ["primes.c"],
    deps = ["@fleetprof"],
)

cc_binary(
    name = "words",
    srcs = ["words.cc"],
    copts = ["-std=c++17"],
    deps = ["@fleetprof"],
)
