// Turns the ring or the spool of a process that has died into a trace. It trusts nothing in the file.
//
//   for (const DeadRing& ring : ListDeadRings(runtime_folder)) RecoverRing(ring.path, std::nullopt, run);
#ifndef FLEETPROF_AGENT_RING_RECOVERY_H_
#define FLEETPROF_AGENT_RING_RECOVERY_H_

#include <filesystem>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "agent/recorder/recording.h"
#include "agent/ring/ring_file.h"
#include "trace/report.h"
#include "trace/run_store.h"

namespace fleetprof::agent {

// How much of a ring is recovered, unless the caller says. A spool is recovered whole.
inline constexpr int64_t kRecoveredNs = 60'000'000'000;

struct Recovered {
  std::unique_ptr<Recording> recording;
  trace::CaptureReport report;
  std::vector<std::string> open_ranges;  // Their names, the outermost first, and at most 32.
};

// The report in its header, with the times at which it began and was last known to be alive.
absl::StatusOr<trace::CaptureReport> PeekAtRing(const std::filesystem::path& file);

// Reads at most the last `last_ns` of it. The file is left as it is.
absl::StatusOr<Recovered> LoadRing(const std::filesystem::path& file, std::optional<int64_t> last_ns);

// Also saves it.
absl::StatusOr<Recovered> RecoverRing(const std::filesystem::path& file, std::optional<int64_t> last_ns,
                                      const trace::RunFolder& run);

// Once a spool's trace is in the run that it was meant for, nothing need stand for it there.
void RemoveMarker(const RingOrigin& origin, const trace::RunFolder& run);

}  // namespace fleetprof::agent

#endif  // FLEETPROF_AGENT_RING_RECOVERY_H_
