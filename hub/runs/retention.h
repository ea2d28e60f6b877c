// Removes old runs: never a pinned one, never one that is still being written, and never a file that no record names.
#ifndef FLEETPROF_HUB_RUNS_RETENTION_H_
#define FLEETPROF_HUB_RUNS_RETENTION_H_

#include <cstdint>
#include <optional>

#include "absl/time/time.h"
#include "hub/journal.h"
#include "hub/metrics.h"
#include "hub/runs/catalog.h"

namespace fleetprof::hub {

struct Retention {
  std::optional<absl::Duration> age;
  std::optional<uint64_t> bytes;  // For the runs that could be removed. The newest of them stays, whatever its size.
};

void EnforceRetention(const Retention& retention, Catalog& catalog, Journal& journal, Metrics& metrics);

}  // namespace fleetprof::hub

#endif  // FLEETPROF_HUB_RUNS_RETENTION_H_
