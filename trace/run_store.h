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
#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "absl/status/status.h"
#include "absl/status/statusor.h"
#include "trace/clock_correction.h"
#include "trace/digest.h"
#include "trace/draft_file.h"
#include "trace/report.h"

namespace fleetprof::trace {

inline constexpr std::string_view kXPlaneSuffix = ".xplane.pb";
inline constexpr std::string_view kRecordSuffix = ".fleetprof.json";

enum class Outcome : uint8_t {
  kSaved,
  kEmpty,       // Nothing was recorded. The report's warnings say why.
  kFailed,      // `error` says why.
  kSummarised,  // Only its summary was asked for.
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
  std::optional<CaptureReport> report;   // Absent for a failure before stop, and for XProf's own servers.
  std::string session_id;                // Empty if none was started.
  std::string shard;                     // "I/N", if several clients share the run.
  std::optional<ClockCorrection> clock;  // Absent if its times are as its own clock gave them.
  std::optional<Digest> summary;
  std::string finding;  // From the summaries: "typical", or how it differs from its peers.
};

// "saved", "empty", "failed" or "summarised", as a record spells it.
std::string_view OutcomeName(Outcome outcome);

// "2026_03_14_09_26_53" in local time, as XProf names its runs.
std::string TimestampName(int64_t unix_ns);

// "HOST_rankR_pidP", or "HOST_pidP" without a rank, in characters that are safe in a file name.
std::string TraceName(const Identity& identity);

// The name to try for a new run at this attempt, from 1. The runs of one second sort in the order of their attempts.
std::string NewRunName(std::string_view timestamp, int attempt);

// INVALID_ARGUMENT unless `run` is one folder name.
absl::Status CheckRunName(std::string_view run);

// A run that is not on this machine. client/store/ implements it. Thread-safe.
class RemoteRun {
 public:
  virtual ~RemoteRun() = default;

  // A local folder in which files wait until they are whole.
  virtual const std::filesystem::path& scratch() const = 0;

  virtual bool Has(std::string_view name) = 0;

  // ALREADY_EXISTS if the name is taken.
  virtual absl::Status Upload(std::string_view name, const std::filesystem::path& file) = 0;

  // These two leave what they cannot remove.
  virtual void Remove(std::string_view name) = 0;
  virtual void RemoveIfEmpty() = 0;
};

class RunFolder {
 public:
  RunFolder(std::filesystem::path location, std::shared_ptr<RemoteRun> remote)
      : path_(std::move(location)), remote_(std::move(remote)) {}

  // Makes a run that nobody else has, named for the present time. Creates the folders on the way, and fails now if
  // files cannot be written there.
  static absl::StatusOr<RunFolder> Create(const std::filesystem::path& logdir);

  // The same for a run that other writers may share.
  static absl::StatusOr<RunFolder> Join(const std::filesystem::path& logdir, std::string_view run);

  // For a remote run this is a location such as s3://bucket/logs/plugins/profile/RUN, and only good for messages.
  const std::filesystem::path& path() const { return path_; }

  // A folder on this machine for temporary files: the run's own, unless that is remote.
  const std::filesystem::path& scratch() const { return remote_ != nullptr ? remote_->scratch() : path_; }

  // Removes the run's folder if nothing is in it, so that a failed capture leaves no empty run.
  void RemoveIfEmpty() const;

 private:
  friend class TraceWriter;

  std::filesystem::path path_;
  std::shared_ptr<RemoteRun> remote_;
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
  absl::Status Upload(const TargetRecord& record, const std::string& record_name, const DraftFile& record_file);

  std::shared_ptr<RemoteRun> remote_;
  std::filesystem::path folder_;  // Where the drafts are.
  std::string name_;
  std::vector<DraftFile> parts_;
};

// The records of a run, in order of file name. A record that cannot be read is an error that names it.
absl::StatusOr<std::vector<TargetRecord>> ReadRecords(const std::filesystem::path& run_folder);

// Removes the records of failures that a later `collect` has made good. ReadRecords does so.
void ForgetMendedFailures(std::vector<TargetRecord>& records);

// A process that records to FLEETPROF_OUTPUT keeps an empty file NAME.recording in its run until its trace is written.
// One that remains tells of a process that is still running, or that ended without running its exit handlers.
inline constexpr std::string_view kRecordingMarkerSuffix = ".recording";

}  // namespace fleetprof::trace

#endif  // FLEETPROF_TRACE_RUN_STORE_H_
