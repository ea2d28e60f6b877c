# Unit tests that the end-to-end tests run again, against real servers.
test_suite(
    name = "rerun",
    tests = ["//client/store:store_test"],
)
