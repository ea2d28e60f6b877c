// What a run's digests say of its triggers.
#ifndef FLEETPROF_HUB_RUNS_EXPLAIN_H_
#define FLEETPROF_HUB_RUNS_EXPLAIN_H_

#include <stop_token>
#include <string>
#include <vector>

#include "client/watch/incident.h"
#include "hub/runs/open_run.h"

namespace fleetprof::hub {

// In the order of the run's processes, and under their names there. The run must be wholly ready.
absl::StatusOr<std::vector<trace::Stalls>> StallsOf(const OpenRun& run);

// Has the run indexed, and waits for that until the signal.
absl::StatusOr<client::IncidentFinding> ExplainRun(Catalog& catalog, RunOpener& opener, const std::string& name,
                                                   const std::stop_token& stop);

}  // namespace fleetprof::hub

#endif  // FLEETPROF_HUB_RUNS_EXPLAIN_H_
