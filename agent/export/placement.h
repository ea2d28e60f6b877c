// Which events go into a part, and where on its time axis.
#ifndef FLEETPROF_AGENT_EXPORT_PLACEMENT_H_
#define FLEETPROF_AGENT_EXPORT_PLACEMENT_H_

#include <cstdint>
#include <limits>

#include "agent/recorder/clock.h"

namespace fleetprof::agent {

// A part holds what began in this span of ticks. A segment goes whole, by the time at which it began.
struct Slice {
  uint64_t from_ticks = 0;
  uint64_t until_ticks = std::numeric_limits<uint64_t>::max();

  bool Holds(uint64_t ticks) const { return ticks >= from_ticks && ticks < until_ticks; }
};

// Turns ticks into nanoseconds since the file's profile_start_time.
struct TimeAxis {
  TickScale scale;
  int64_t shift_ns = 0;

  int64_t At(uint64_t ticks) const { return shift_ns + scale.Nanoseconds(ticks); }
};

}  // namespace fleetprof::agent

#endif  // FLEETPROF_AGENT_EXPORT_PLACEMENT_H_
