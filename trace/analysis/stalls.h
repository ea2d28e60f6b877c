// Where a process took longer than it usually does, for a window from its flight recorder.
//
// The rank that caused a delay may have had no trigger, and its trace is read without those of its peers. So this keeps
// the largest stalls of the whole window, and delays.h then picks those that fall in a trigger's range.
//
// Time is cut into rounds: from the end of one step to the end of the next, or else each range whose name recurs. A
// stall is the self time of one name in one round, where that is more than in the median round of its kind.
#ifndef FLEETPROF_TRACE_ANALYSIS_STALLS_H_
#define FLEETPROF_TRACE_ANALYSIS_STALLS_H_

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "trace/model/trace.h"

namespace fleetprof::trace {

// Instants are Unix nanoseconds on the run's clock.
struct Stall {
  std::string name;          // Empty for time outside every range.
  std::optional<Kind> kind;  // Likewise.
  int64_t thread_id = 0;
  bool on_main_thread = false;  // One with steps or a trigger, or else the first or the busiest.
  bool is_waiting = false;      // In a collective, or for a device.
  bool unfinished = false;
  int64_t time = 0;
  std::optional<int64_t> usual;  // Absent where there are no rounds to compare.
  int64_t excess = 0;            // Over the usual, less what the process may have spent waiting for a collective.
  int64_t round_excess = 0;      // The same for all names of its thread and round together.
  int64_t from = 0, until = 0;   // Most of the time lies between these.
  int64_t slice_start = 0;       // The range that has its longest stretch.
  int64_t slice_duration = 0;
};

struct Stalls {
  std::string name;
  std::string file;
  Identity identity;
  int64_t begin = 0, end = 0;  // Of its events.
  bool has_collectives = false;
  std::vector<Trigger> triggers;  // Moved onto the run's clock.
  std::vector<Stall> stalls;
  std::optional<Stall> last;  // The innermost range that the main thread was in at the end.
};

// It has only the names, unless the trace is from a flight recorder.
Stalls FindStalls(const Symbols& symbols, const Process& process);

}  // namespace fleetprof::trace

#endif  // FLEETPROF_TRACE_ANALYSIS_STALLS_H_
