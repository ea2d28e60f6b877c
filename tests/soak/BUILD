# What the trials run, beside dist/.
filegroup(
    name = "programs",
    testonly = True,
    srcs = [
        "//tests/puppet",
        "//tests/races:racers",
        "//tests/races:restless",
    ],
)
