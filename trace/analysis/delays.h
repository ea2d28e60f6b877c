// Explains the moments that made a run's triggers fire: which process caused each, and where it lost the time.
//
//   for (const Process& process : trace.processes) all.push_back(FindStalls(trace.symbols, process));
//   for (const Delay& delay : ExplainDelays(all)) Show(delay.text, delay.evidence);
//
// When one rank stalls, its peers wait for it in a collective. Their steps are as long as its own, and their triggers
// may come first, or alone. So the triggers give only the moment. Its cause is the process that lost about that much
// time then, outside collectives.
#ifndef FLEETPROF_TRACE_ANALYSIS_DELAYS_H_
#define FLEETPROF_TRACE_ANALYSIS_DELAYS_H_

#include <cstdint>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "trace/analysis/stalls.h"

namespace fleetprof::trace {

struct Delay {
  Trigger trigger;             // The gravest of those whose ranges overlap.
  size_t trigger_process = 0;  // Places are among the processes given.
  size_t triggers = 0;
  std::optional<size_t> culprit;  // Absent if no process stands out.
  std::optional<Stall> cause;     // The culprit's, if what was traced shows it.
  std::string text;
  std::string evidence;
  // What to look at: the cause's slice, or else the trigger's range.
  size_t process = 0;
  int64_t start_unix_ns = 0;
  int64_t duration = 0;
};

// The gravest first, and only a few. Empty if no process has a trigger.
std::vector<Delay> ExplainDelays(std::span<const Stalls> processes);

// "step took 250 ms, against a median of 50.0 ms".
std::string DescribeTrigger(const Trigger& trigger);

}  // namespace fleetprof::trace

#endif  // FLEETPROF_TRACE_ANALYSIS_DELAYS_H_
