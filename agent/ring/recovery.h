// Turns the ring of a process that has died into a trace. It trusts nothing in the file.
//
//   for (const std::filesystem::path& file : ListDeadRings(runtime_folder)) RecoverRing(file, last_ns, run);
#ifndef FLEETPROF_AGENT_RING_RECOVERY_H_
#define FLEETPROF_AGENT_RING_RECOVERY_H_

#include <filesystem>
#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "agent/ring/ring_file.h"
#include "trace/report.h"
#include "trace/run_store.h"

namespace fleetprof::agent {

struct Recovered {
  trace::CaptureReport report;
  std::vector<std::string> open_ranges;  // Their names, the outermost first, and at most 32.
};

// Saves at most the last `last_ns` of it. The file is left as it is.
absl::StatusOr<Recovered> RecoverRing(const std::filesystem::path& file, int64_t last_ns, const trace::RunFolder& run);

}  // namespace fleetprof::agent

#endif  // FLEETPROF_AGENT_RING_RECOVERY_H_
