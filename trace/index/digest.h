// What the analyses make of a trace, kept beside its index so that a run opens without reading its events again.
//
//   WriteDigest(trace, file);
//   absl::StatusOr<Digest> digest = Digest::Open(path);
//   absl::StatusOr<std::vector<Brief>> briefs = digest->Briefs();
//
// Each part is decoded when it is asked for, and has an entry for each of the trace's processes. Thread-safe.
#ifndef FLEETPROF_TRACE_INDEX_DIGEST_H_
#define FLEETPROF_TRACE_INDEX_DIGEST_H_

#include <array>
#include <filesystem>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "trace/analysis/flame.h"
#include "trace/analysis/profile.h"
#include "trace/analysis/stalls.h"
#include "trace/analysis/summary.h"
#include "trace/draft_file.h"

namespace fleetprof::trace::lod {

struct StepTime {
  int64_t start = 0;  // From Process::begin, like the places of findings.
  int64_t duration = 0;
  int64_t in_collectives = 0;
  std::optional<int64_t> number;
};

struct Brief {
  std::vector<Finding> findings;
  std::vector<StepTime> steps;
  std::optional<Whereabouts> whereabouts;
  std::string summary_json;  // As `fleetprof summary --json` has it, with empty tables.
};

struct Tables {
  std::vector<KernelTime> kernels;
  std::vector<HostTime> host;
  // The rows with the least time, of a table that is too long to keep.
  uint64_t kernels_left_out = 0;
  uint64_t host_left_out = 0;
};

// Read the trace with its shapes. `file` must be open and empty.
absl::Status WriteDigest(const Trace& trace, DraftFile& file);

class Digest {
 public:
  // After DATA_LOSS, the digest should be made again.
  static absl::StatusOr<Digest> Open(const std::filesystem::path& path);

  absl::StatusOr<std::vector<Brief>> Briefs() const;
  absl::StatusOr<std::vector<Tables>> AllTables() const;
  absl::StatusOr<std::vector<Flame>> Flames() const;
  // With shapes to find stragglers, and without them to compare runs.
  absl::StatusOr<std::vector<Profile>> Profiles(bool by_shape) const;
  absl::StatusOr<std::vector<Stalls>> AllStalls() const;

 private:
  std::shared_ptr<const std::string_view> bytes_;
  std::array<std::string_view, 6> parts_;
};

}  // namespace fleetprof::trace::lod

#endif  // FLEETPROF_TRACE_INDEX_DIGEST_H_
