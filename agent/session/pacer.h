// Holds an export to a share of the CPU quota. A cgroup that spends its quota is stopped, the application with it.
#ifndef FLEETPROF_AGENT_SESSION_PACER_H_
#define FLEETPROF_AGENT_SESSION_PACER_H_

#include <algorithm>
#include <cstdint>
#include <functional>
#include <optional>

namespace fleetprof::agent {

// Not thread-safe.
class Pacer {
 public:
  explicit Pacer(double cores) : cores_(cores) {}

  // Notes that `cpu_ns` were just spent, and returns how long to sleep.
  int64_t Spend(int64_t cpu_ns, int64_t now_ns) {
    paid_until_ns_ =
        std::max(paid_until_ns_, now_ns - cpu_ns) + static_cast<int64_t>(static_cast<double>(cpu_ns) / cores_);
    return paid_until_ns_ - now_ns >= kShortestSleepNs ? paid_until_ns_ - now_ns : 0;
  }

 private:
  static constexpr int64_t kShortestSleepNs = 2'000'000;

  double cores_;
  int64_t paid_until_ns_ = 0;
};

// A function for ExportLimits::pace, which holds all its callers together to a quarter of `quota_cores`.
std::function<void()> MakePace(std::optional<double> quota_cores);

}  // namespace fleetprof::agent

#endif  // FLEETPROF_AGENT_SESSION_PACER_H_
