// For tests: a cap on the memory that the process may take.

#ifndef FLEETPROF_TRACE_TEST_MEMORY_H_
#define FLEETPROF_TRACE_TEST_MEMORY_H_

#include <gtest/gtest.h>
#include <sys/resource.h>
#include <unistd.h>

#include <fstream>

namespace fleetprof::trace {

// While it exists, an allocation fails if it would take the address space more than `bytes` past its present size.
class MemoryCap {
 public:
  explicit MemoryCap(rlim_t bytes) {
    rlim_t pages = 0;
    std::ifstream("/proc/self/statm") >> pages;
    getrlimit(RLIMIT_AS, &before_);
    const rlimit lower{pages * static_cast<rlim_t>(getpagesize()) + bytes, before_.rlim_max};
    EXPECT_EQ(setrlimit(RLIMIT_AS, &lower), 0);
  }
  MemoryCap(const MemoryCap&) = delete;
  MemoryCap& operator=(const MemoryCap&) = delete;
  ~MemoryCap() { setrlimit(RLIMIT_AS, &before_); }

 private:
  rlimit before_{};
};

}  // namespace fleetprof::trace

#endif  // FLEETPROF_TRACE_TEST_MEMORY_H_
