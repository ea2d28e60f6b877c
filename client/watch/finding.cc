#include "client/watch/finding.h"

#include "trace/analysis/delays_json.h"

namespace fleetprof::client {

absl::StatusOr<IncidentFinding> MakeFinding(std::span<const trace::Stalls> processes) {
  const std::vector<trace::Delay> delays = trace::ExplainDelays(processes);
  if (delays.empty()) return absl::NotFoundError("the run has no trace of a process whose trigger fired");
  return IncidentFinding{
      .text = delays[0].text, .evidence = delays[0].evidence, .delays = trace::ToJsonText(delays, processes)};
}

}  // namespace fleetprof::client
