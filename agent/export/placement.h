// Which events go into a part, and where on its time axis.
#ifndef FLEETPROF_AGENT_EXPORT_PLACEMENT_H_
#define FLEETPROF_AGENT_EXPORT_PLACEMENT_H_

#include <algorithm>
#include <cstdint>
#include <limits>
#include <span>

#include "agent/device/activity.h"
#include "agent/recorder/clock.h"

namespace fleetprof::agent {

// A part holds what began in this span of nanoseconds since the start. A segment goes whole, by when it began.
struct Slice {
  int64_t from_ns = 0;
  int64_t until_ns = std::numeric_limits<int64_t>::max();

  bool Holds(int64_t ns) const { return ns >= from_ns && ns < until_ns; }

  std::span<const Activity::Entry> Of(const Activity::Track& track) const {
    const auto at = [&](int64_t ns) {
      return std::ranges::lower_bound(track.entries, ns, {}, &Activity::Entry::start);
    };
    return {at(from_ns), at(until_ns)};
  }
};

// Gives nanoseconds since the file's profile_start_time. It never reverses the order of two times.
struct TimeAxis {
  TickScale scale;
  int64_t shift_ns = 0;
  double drift = 0;

  int64_t At(uint64_t ticks) const { return AtNs(scale.Nanoseconds(ticks)); }
  int64_t AtNs(int64_t since_start) const {
    return shift_ns + since_start + (drift == 0 ? 0 : static_cast<int64_t>(static_cast<double>(since_start) * drift));
  }
};

}  // namespace fleetprof::agent

#endif  // FLEETPROF_AGENT_EXPORT_PLACEMENT_H_
