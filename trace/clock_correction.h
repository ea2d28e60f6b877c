// How a process's times were moved onto the clock of its run.
#ifndef FLEETPROF_TRACE_CLOCK_CORRECTION_H_
#define FLEETPROF_TRACE_CLOCK_CORRECTION_H_

#include <cstdint>
#include <string>

namespace fleetprof::trace {

// An event at t on the process's clock is written at t + offset_ns + (t - session start) * drift_ppb / 1e9.
struct ClockCorrection {
  std::string reference;  // Whose clock the run goes by: the client's host, or with shards an agent's address.
  int64_t offset_ns = 0;
  double drift_ppb = 0;
  int64_t error_ns = 0;  // No event is farther than this from its true time on that clock.

  bool operator==(const ClockCorrection&) const = default;
};

}  // namespace fleetprof::trace

#endif  // FLEETPROF_TRACE_CLOCK_CORRECTION_H_
