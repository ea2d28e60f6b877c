// Writes traces into a logdir, where XProf and our own readers find them.
//
//   LOGDIR/plugins/profile/RUN/NAME.xplane.pb          one process's trace
//                              NAME.part2.xplane.pb    its further parts, if it passed Protobuf's 2 GiB
//                              NAME.fleetprof.json     its record: the outcome, the parts and the CaptureReport
//
// The records together are the run's manifest, so many writers can share a run. A file appears whole or not at all,
// and never replaces another: a writer whose NAME is taken gets NAME-2.
//
//   absl::StatusOr<RunFolder> run = RunFolder::Create(logdir);
//   TraceWriter writer(*run, TraceName(report.identity));
//   writer.BeginPart();  writer.Append(bytes);  ...
//   writer.Commit({.target = "gpu-7:9012", .report = report});
#ifndef FLEETPROF_TRACE_RUN_STORE_H_
#define FLEETPROF_TRACE_RUN_STORE_H_

#include <cstdint>
#include <filesystem>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "absl/status/status.h"
#include "absl/status/statusor.h"
#include "trace/draft_file.h"
#include "trace/report.h"

namespace fleetprof::trace {

enum class Outcome : uint8_t {
  kSaved,
  kEmpty,   // Nothing was recorded. The report's warnings say why.
  kFailed,  // `error` says why.
};

struct PartFile {
  std::string name;  // In the run's folder.
  uint64_t bytes = 0;
};

// What became of one process in a run.
struct TargetRecord {
  std::string target;  // How it was addressed. Empty if the process wrote its own trace.
  Outcome outcome = Outcome::kSaved;
  std::string error;
  std::vector<PartFile> parts;
  std::optional<CaptureReport> report;  // Absent for a failure before stop, and for XProf's own servers.
};

// "saved", "empty" or "failed", as a record spells it.
std::string_view OutcomeName(Outcome outcome);

// "2026_03_14_09_26_53" in local time, as XProf names its runs.
std::string TimestampName(int64_t unix_ns);

// "HOST_rankR_pidP", or "HOST_pidP" without a rank, in characters that are safe in a file name.
std::string TraceName(const Identity& identity);

class RunFolder {
 public:
  // Makes a run that nobody else has, named for the present time. Creates the folders on the way, and fails now if
  // files cannot be written there.
  static absl::StatusOr<RunFolder> Create(const std::filesystem::path& logdir);

  // The same for a run that other writers may share.
  static absl::StatusOr<RunFolder> Join(const std::filesystem::path& logdir, std::string_view run);

  const std::filesystem::path& path() const { return path_; }

  // Removes the run's folder if nothing is in it, so that a failed capture leaves no empty run.
  void RemoveIfEmpty() const;

 private:
  explicit RunFolder(std::filesystem::path path) : path_(std::move(path)) {}

  std::filesystem::path path_;
};

// Writes one process's parts and its record. Nothing shows in the run before Commit, and a writer that is destroyed
// without it leaves nothing behind. Errors name the file and the cause. Not thread-safe.
class TraceWriter {
 public:
  // Characters of `name` that are not safe in a file name become underscores.
  TraceWriter(const RunFolder& run, std::string name);
  TraceWriter(const TraceWriter&) = delete;
  TraceWriter& operator=(const TraceWriter&) = delete;

  absl::Status BeginPart();
  absl::Status Append(std::string_view bytes);

  // Forces what was written to the disk. Commit does so too; this is for callers who time it.
  absl::Status Sync();

  // Publishes the parts, if there are any, and then the record. Returns the record with its `parts` filled in.
  absl::StatusOr<TargetRecord> Commit(TargetRecord record);

 private:
  absl::Status Publish(const std::string& name, TargetRecord& record);

  std::filesystem::path folder_;
  std::string name_;
  std::vector<DraftFile> parts_;
};

// The records of a run, in order of file name. A record that cannot be read is an error that names it.
absl::StatusOr<std::vector<TargetRecord>> ReadRecords(const std::filesystem::path& run_folder);

// A process that records to FLEETPROF_OUTPUT keeps an empty file NAME.recording in its run until its trace is written.
// One that remains tells of a process that is still running, or that ended without running its exit handlers.
inline constexpr std::string_view kRecordingMarkerSuffix = ".recording";

}  // namespace fleetprof::trace

#endif  // FLEETPROF_TRACE_RUN_STORE_H_
