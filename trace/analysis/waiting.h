// Measures for how long the other ranks wait for each rank.
//
// A collective ends at about the same time everywhere, and cannot end before its last rank has joined. So that rank has
// the shortest time in it, and the amount by which it is shorter is what the others waited. No clocks need agree.
#ifndef FLEETPROF_TRACE_ANALYSIS_WAITING_H_
#define FLEETPROF_TRACE_ANALYSIS_WAITING_H_

#include <cstdint>
#include <span>
#include <vector>

#include "trace/analysis/profile.h"

namespace fleetprof::trace {

struct Waiting {
  uint64_t collectives = 0;  // That every rank has.
  // A round is a step, or a like stretch of collectives.
  bool rounds_are_steps = false;
  double round_time = 0;
  // For each rank and round, the time in collectives.
  std::vector<std::vector<double>> time;
};

// Every profile must have collectives. With none in common, the result has no rounds.
Waiting MeasureWaiting(std::span<const Profile* const> ranks);

}  // namespace fleetprof::trace

#endif  // FLEETPROF_TRACE_ANALYSIS_WAITING_H_
