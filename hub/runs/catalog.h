// The runs of a logdir, whoever wrote them, with their labels and pins. It keeps nothing that the logdir does not hold.
//
//   LOGDIR/fleetprof/labels/RUN.json
//   LOGDIR/fleetprof/pins/RUN.json       A pin is a file of its own, so that no change of labels can undo it.
//
// Thread-safe.
#ifndef FLEETPROF_HUB_RUNS_CATALOG_H_
#define FLEETPROF_HUB_RUNS_CATALOG_H_

#include <cstdint>
#include <map>
#include <memory>
#include <mutex>
#include <optional>
#include <set>
#include <string>
#include <string_view>
#include <vector>

#include "absl/status/statusor.h"
#include "absl/time/time.h"
#include "client/store/store.h"

namespace fleetprof::hub {

// One file, or the parts of one process's trace.
struct StoredTrace {
  std::string run;
  std::vector<std::string> parts;
  uint64_t bytes = 0;
  std::string key;  // Changes when the files do.
  std::optional<int64_t> clock_error_ns;
};

// What a run's folder holds.
struct RunContents {
  std::string revision;  // Changes when any trace or record does.
  std::vector<client::StoreEntry> files;
  uint64_t bytes = 0;
  int64_t modified_unix_ns = 0;
  std::vector<StoredTrace> traces;
  std::vector<std::string> missing;  // A sentence for each process that should have a trace and has none.
  // From the records, which only fleetprof's own runs have.
  std::set<std::string> own_files;  // The records, and the parts that they name.
  bool is_recording = false;        // A process has yet to write its trace.
  bool has_unread_records = false;
  bool has_triggers = false;
  size_t processes = 0;
  size_t summarised = 0;  // Of those, the ones whose traces were not asked for.
  uint64_t events = 0;
  uint64_t lost_events = 0;
  std::set<std::string> hosts, jobs, commands, owners;
};

struct Run {
  std::string name;
  std::shared_ptr<const RunContents> contents;
  bool pinned = false;
  std::vector<std::string> labels;
  std::string labels_fault;  // Why they could not be read.
};

// INVALID_ARGUMENT unless it names something directly in a folder, and not hidden.
absl::Status CheckName(std::string_view name);

// INVALID_ARGUMENT if they are too many, empty or too long.
absl::Status CheckLabels(const std::vector<std::string>& labels);

class Catalog {
 public:
  explicit Catalog(client::Store& store) : store_(store) {}

  // The newest first. Others' changes may take four times as long to show as a listing takes, and 20 s at most.
  absl::StatusOr<std::vector<Run>> List();
  absl::StatusOr<Run> Get(std::string_view name);

  absl::Status SetLabels(std::string_view run, const std::vector<std::string>& labels);
  absl::Status SetPinned(std::string_view run, bool pinned);

  // Both are FAILED_PRECONDITION for a pinned run. Expire removes only the run's `own_files`.
  absl::Status Delete(std::string_view run);
  absl::Status Expire(const Run& run);

  // To be called after writing into a run.
  void NoteChange();

 private:
  struct Labels {
    std::string version;
    std::vector<std::string> labels;
    std::string fault;
  };

  Run Assemble(const std::string& name, std::vector<client::StoreEntry> files, bool pinned,
               const client::StoreEntry* labels_file);
  absl::StatusOr<std::vector<Run>> Scan();
  absl::Status CheckUnpinned(std::string_view run);

  client::Store& store_;
  std::mutex scan_mutex_;  // Lets requests that come together share one scan.
  std::mutex mutex_;       // For the rest.
  std::map<std::string, std::shared_ptr<const RunContents>> contents_;
  std::map<std::string, Labels> labels_;
  std::vector<Run> listed_;
  absl::Time listed_until_;
  uint64_t changes_ = 0;
};

}  // namespace fleetprof::hub

#endif  // FLEETPROF_HUB_RUNS_CATALOG_H_
