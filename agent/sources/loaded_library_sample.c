// A library for loaded_library_test.cc to find. The build names its variable.

extern long sample_that_is_only_used __attribute__((weak));

long SAMPLE_NAME = 1234;
long* sample_use = &sample_that_is_only_used;
