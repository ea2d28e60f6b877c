// Turns the ring or the spool of a process that has died into a trace. It trusts nothing in the file.
//
//   for (const DeadRing& ring : ListDeadRings(runtime_folder)) RecoverRing(ring.path, last_ns, run);
#ifndef FLEETPROF_AGENT_RING_RECOVERY_H_
#define FLEETPROF_AGENT_RING_RECOVERY_H_

#include <filesystem>
#include <memory>
#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "agent/recorder/recording.h"
#include "agent/ring/ring_file.h"
#include "trace/report.h"
#include "trace/run_store.h"

namespace fleetprof::agent {

struct Recovered {
  std::unique_ptr<Recording> recording;
  trace::CaptureReport report;
  std::vector<std::string> open_ranges;  // Their names, the outermost first, and at most 32.
};

// The report in its header, with the times at which it began and was last known to be alive.
absl::StatusOr<trace::CaptureReport> PeekAtRing(const std::filesystem::path& file);

// Reads at most the last `last_ns` of it, and at most 30 days, which a trace's times can span. The file is left as it
// is.
absl::StatusOr<Recovered> LoadRing(const std::filesystem::path& file, int64_t last_ns = INT64_MAX);

// Also saves it.
absl::StatusOr<Recovered> RecoverRing(const std::filesystem::path& file, int64_t last_ns, const trace::RunFolder& run);

// Once a spool's trace is in the run that it was meant for, nothing need stand for it there.
void RemoveMarker(const RingOrigin& origin, const trace::RunFolder& run);

}  // namespace fleetprof::agent

#endif  // FLEETPROF_AGENT_RING_RECOVERY_H_
