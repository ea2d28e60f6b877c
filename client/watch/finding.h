// What the traces of an incident's run say of it.
#ifndef FLEETPROF_CLIENT_WATCH_FINDING_H_
#define FLEETPROF_CLIENT_WATCH_FINDING_H_

#include <span>

#include "absl/status/statusor.h"
#include "client/watch/incident.h"
#include "trace/analysis/stalls.h"

namespace fleetprof::client {

// Of the gravest delay. NOT_FOUND if no trace has a trigger.
absl::StatusOr<IncidentFinding> MakeFinding(std::span<const trace::Stalls> processes);

}  // namespace fleetprof::client

#endif  // FLEETPROF_CLIENT_WATCH_FINDING_H_
