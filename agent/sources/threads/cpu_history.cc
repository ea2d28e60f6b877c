#include "agent/sources/threads/cpu_history.h"

#include <algorithm>
#include <cstdlib>
#include <ranges>

namespace fleetprof::agent::threads {

const CpuReading::Thread* CpuReading::Find(int64_t id) const {
  const auto found = std::ranges::lower_bound(threads, id, {}, &Thread::id);
  return found != threads.end() && found->id == id ? &*found : nullptr;
}

void CpuHistory::Add(CpuReading reading) {
  for (CpuReading::Thread& thread : reading.threads) {
    const CpuReading::Thread* const before = readings_.empty() ? nullptr : readings_.back().Find(thread.id);
    const bool is_still = before != nullptr && before->cpu_ns == thread.cpu_ns;
    thread.still_since_ns = is_still ? before->still_since_ns : reading.monotonic_ns;
  }
  readings_.push_back(std::move(reading));
  Thin();
}

// Drops the reading whose loss leaves the smallest gap for its age. The first and the last stay.
void CpuHistory::Thin() {
  size_t entries = 0;
  for (const CpuReading& reading : readings_) entries += reading.threads.size();
  const auto harm = [&](size_t index) {
    const int64_t before = readings_[index - 1].monotonic_ns;
    return static_cast<double>(readings_[index + 1].monotonic_ns - before) /
           static_cast<double>(readings_.back().monotonic_ns - before + 1);
  };
  while (readings_.size() > kMostReadings || (entries > kMostEntries && readings_.size() > 4)) {
    const size_t least = std::ranges::min(std::views::iota(size_t{1}, readings_.size() - 1), {}, harm);
    entries -= readings_[least].threads.size();
    readings_.erase(readings_.begin() + static_cast<ptrdiff_t>(least));
  }
}

const CpuReading& CpuHistory::Nearest(int64_t unix_ns, int64_t until_unix_ns) const {
  return *std::ranges::min_element(readings_, {}, [&](const CpuReading& reading) {
    return reading.unix_ns < until_unix_ns ? std::abs(reading.unix_ns - unix_ns) : INT64_MAX;
  });
}

}  // namespace fleetprof::agent::threads
