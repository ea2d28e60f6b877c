// Turns readings of an agent's clock into a correction for its trace.
//
// A ping's answer was written between the moments when it was sent and when it came back. So a reading puts the offset
// in an interval as wide as the round trip, whatever the network does. Every error here is such a bound, on the one
// assumption that a clock's rate is steady between two readings.
#ifndef FLEETPROF_CLIENT_CLOCK_H_
#define FLEETPROF_CLIENT_CLOCK_H_

#include <cstdint>
#include <cstdlib>
#include <optional>
#include <span>

#include "trace/clock_correction.h"

namespace fleetprof::client {

// The most by which the kernel slews a clock, and so the rate that is assumed where only one reading exists.
inline constexpr double kWorstDrift = 500e-6;

struct ClockReading {
  bool Allows(int64_t offset) const { return std::abs(offset - offset_ns) <= error_ns; }
  bool Overlaps(const ClockReading& other) const {
    return std::abs(other.offset_ns - offset_ns) <= error_ns + other.error_ns;
  }

  // The same reading with `offset` as its estimate, if it allows that.
  ClockReading Preferring(int64_t offset) const {
    return Allows(offset) ? ClockReading{unix_ns, monotonic_ns, offset, error_ns + std::abs(offset - offset_ns)}
                          : *this;
  }

  int64_t unix_ns = 0;  // On the agent's clocks.
  int64_t monotonic_ns = 0;
  int64_t offset_ns = 0;  // The reference's time less the agent's.
  int64_t error_ns = 0;
};

// The offset that the most readings allow, and 0 if that does as well. Hosts that keep time together agree far better
// than a ping can show, so giving each its own estimate would only pull them apart.
int64_t CommonOffset(std::span<const ClockReading> readings);

struct ClockFit {
  trace::ClockCorrection correction;  // With no reference.
  int64_t step_ns = 0;                // By how much the wall clock was set between the readings. It is in the error.
};

// For a session from `start_unix_ns` to `stop_unix_ns` on the agent's clock. Drift is corrected only if the second
// reading shows that there is some.
ClockFit FitClock(const ClockReading& first, const std::optional<ClockReading>& second, int64_t start_unix_ns,
                  int64_t stop_unix_ns);

}  // namespace fleetprof::client

#endif  // FLEETPROF_CLIENT_CLOCK_H_
