// The recorder's clock, which counts ticks, and its tie to wall time.
//
//   const Anchor start = clock.Read();
//   const uint64_t ticks = clock.Ticks();  ...
//   const TickScale scale(start, clock.Read());
//   const int64_t unix_ns = start.unix_ns + scale.Nanoseconds(ticks);
#ifndef FLEETPROF_AGENT_RECORDER_CLOCK_H_
#define FLEETPROF_AGENT_RECORDER_CLOCK_H_

#include <cstdint>

#include "local/processor.h"

namespace fleetprof::agent {

int64_t MonotonicNanos();
int64_t UnixNanos();

// One instant on three clocks.
struct Anchor {
  uint64_t ticks = 0;
  int64_t monotonic_ns = 0;
  int64_t unix_ns = 0;
};

class Clock {
 public:
  using Nanos = int64_t (*)();

  // The cycle counter where the kernel trusts it, and CLOCK_MONOTONIC elsewhere.
  static Clock Best();

  // Ticks are the nanoseconds that `nanos` returns. They must never go back.
  explicit Clock(Nanos nanos) : nanos_(nanos) {}

  uint64_t Ticks() const { return nanos_ == nullptr ? processor::ReadCycles() : static_cast<uint64_t>(nanos_()); }
  bool counts_cycles() const { return nanos_ == nullptr; }
  Anchor Read() const;

 private:
  Nanos nanos_;  // Null for the cycle counter.
};

// Turns ticks into nanoseconds since the first anchor. The rate comes from the monotonic clock, so a wall clock that
// is set during a capture stretches nothing.
class TickScale {
 public:
  TickScale() = default;
  TickScale(const Anchor& first, const Anchor& last);

  // Never decreases as `ticks` grows, so ranges that nest in ticks nest in nanoseconds. Earlier ticks give 0.
  int64_t Nanoseconds(uint64_t ticks) const { return ticks > origin_ ? Length(ticks - origin_) : 0; }
  int64_t Length(uint64_t ticks) const { return static_cast<int64_t>(__uint128_t{ticks} * rate_ >> kFractionBits); }

 private:
  static constexpr int kFractionBits = 48;

  uint64_t origin_ = 0;
  uint64_t rate_ = 0;
};

}  // namespace fleetprof::agent

#endif  // FLEETPROF_AGENT_RECORDER_CLOCK_H_
