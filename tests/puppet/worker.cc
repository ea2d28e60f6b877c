// A member of a fleet, which takes steps until it is killed.
//
// WORKER_COMPUTE_MS sets how long a step computes. Each step also notes the kernel's own wall clock, which libfaketime
// cannot change, so a test knows the true time of an event.
#include <sys/syscall.h>

#include <chrono>
#include <cstdint>
#include <cstdio>
#include <cstdlib>
#include <ctime>
#include <thread>

#include "fleetprof/fleetprof.h"

namespace {

int64_t TrueNanos() {
  timespec now{};
  int64_t result = SYS_clock_gettime;
  asm volatile("syscall" : "+a"(result) : "D"(CLOCK_REALTIME), "S"(&now) : "rcx", "r11", "memory");
  return now.tv_sec * 1'000'000'000 + now.tv_nsec;
}

}  // namespace

int main() {
  const char* const setting = std::getenv("WORKER_COMPUTE_MS");
  const std::chrono::milliseconds compute(setting != nullptr ? std::strtol(setting, nullptr, 10) : 10);
  std::puts("ready");
  std::fflush(stdout);
  for (int64_t number = 0;; ++number) {
    FLEETPROF_STEP("step", number);
    // The scope "compute" begins between these two readings.
    const int64_t before = TrueNanos();
    FLEETPROF_SCOPE("compute", {"after", before});
    FLEETPROF_SCOPE("multiply", {"parent_before", TrueNanos()});
    std::this_thread::sleep_for(compute);
  }
}
