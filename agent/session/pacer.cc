#include "agent/session/pacer.h"

#include <chrono>
#include <ctime>
#include <memory>
#include <mutex>
#include <thread>

#include "agent/recorder/clock.h"

namespace fleetprof::agent {
namespace {

class SharedPacer {
 public:
  explicit SharedPacer(double cores) : pacer_(cores) {}

  void Pace() {
    // Calls come far more often than this. More means that the thread did other work between them.
    constexpr int64_t kLongestSpendNs = 2'000'000;
    thread_local int64_t last_cpu_ns = 0;
    timespec cpu{};
    clock_gettime(CLOCK_THREAD_CPUTIME_ID, &cpu);
    const int64_t cpu_ns = cpu.tv_sec * 1'000'000'000 + cpu.tv_nsec;
    std::unique_lock lock(mutex_);
    const int64_t sleep_ns = pacer_.Spend(std::min(cpu_ns - last_cpu_ns, kLongestSpendNs), MonotonicNanos());
    lock.unlock();
    last_cpu_ns = cpu_ns;
    std::this_thread::sleep_for(std::chrono::nanoseconds(sleep_ns));
  }

 private:
  std::mutex mutex_;
  Pacer pacer_;
};

}  // namespace

std::function<void()> MakePace(std::optional<double> quota_cores) {
  if (!quota_cores) return [] {};
  return [pacer = std::make_shared<SharedPacer>(*quota_cores / 4)] { pacer->Pace(); };
}

}  // namespace fleetprof::agent
