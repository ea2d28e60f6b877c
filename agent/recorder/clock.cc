#include "agent/recorder/clock.h"

#include <cmath>
#include <ctime>
#include <limits>
#include <string>

#include "local/registry.h"

namespace fleetprof::agent {
namespace {

int64_t ReadClock(clockid_t id) {
  timespec now{};
  clock_gettime(id, &now);
  return now.tv_sec * 1'000'000'000 + now.tv_nsec;
}

}  // namespace

int64_t MonotonicNanos() { return ReadClock(CLOCK_MONOTONIC); }
int64_t UnixNanos() { return ReadClock(CLOCK_REALTIME); }

Clock Clock::Best() {
  // The kernel withdraws the counter from this list when it finds that the cores disagree.
  const std::string offered =
      " " + local::ReadSmallFile("/sys/devices/system/clocksource/clocksource0/available_clocksource");
  const bool trusted = offered.find(" " + std::string(processor::kClockSource) + " ") != std::string::npos;
  return Clock(trusted && processor::CyclesAreSteady() ? nullptr : MonotonicNanos);
}

Anchor Clock::Read() const {
  // The thread may be interrupted between two readings, so the tightest of several tries counts.
  Anchor best;
  uint64_t tightest = std::numeric_limits<uint64_t>::max();
  for (int attempt = 0; attempt < 5; ++attempt) {
    const uint64_t before = Ticks();
    const int64_t monotonic = nanos_ == nullptr ? MonotonicNanos() : static_cast<int64_t>(before);
    const int64_t wall = UnixNanos();
    const uint64_t gap = Ticks() - before;
    if (gap >= tightest) continue;
    tightest = gap;
    best = {.ticks = nanos_ == nullptr ? before + gap / 2 : before, .monotonic_ns = monotonic, .unix_ns = wall};
  }
  return best;
}

TickScale::TickScale(const Anchor& first, const Anchor& last) : origin_(first.ticks) {
  if (last.ticks <= first.ticks || last.monotonic_ns <= first.monotonic_ns) return;
  const double rate =
      static_cast<double>(last.monotonic_ns - first.monotonic_ns) / static_cast<double>(last.ticks - first.ticks);
  rate_ = static_cast<uint64_t>(std::ldexp(rate, kFractionBits));
}

}  // namespace fleetprof::agent
