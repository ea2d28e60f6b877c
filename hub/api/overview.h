// What a run's first page shows: its findings, a heat map of steps, and each process's summary.
#ifndef FLEETPROF_HUB_API_OVERVIEW_H_
#define FLEETPROF_HUB_API_OVERVIEW_H_

#include "absl/status/statusor.h"
#include "hub/http/json.h"
#include "hub/runs/open_run.h"

namespace fleetprof::hub {

// The run must have Readiness::kAll.
absl::StatusOr<Json> MakeOverview(const OpenRun& run);

// Named as the run names its processes.
absl::StatusOr<std::vector<trace::Profile>> ProfilesOf(const OpenRun& run, bool by_shape);

}  // namespace fleetprof::hub

#endif  // FLEETPROF_HUB_API_OVERVIEW_H_
