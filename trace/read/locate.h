// Finds the traces that a path stands for: a file, a folder of ranks, a run, or a logdir.
#ifndef FLEETPROF_TRACE_READ_LOCATE_H_
#define FLEETPROF_TRACE_READ_LOCATE_H_

#include <filesystem>
#include <span>
#include <string>
#include <vector>

#include "absl/status/statusor.h"

namespace fleetprof::trace {

struct TargetRecord;

// One file, or the files that are the parts of one process's XSpace.
struct TraceFiles {
  std::vector<std::filesystem::path> parts;
  bool found_in_folder = false;  // Then it may turn out to be some other JSON.
};

struct RunFiles {
  std::filesystem::path path;
  std::vector<TraceFiles> traces;    // In order of name, with rank2 before rank10.
  std::vector<std::string> missing;  // Processes that should have a trace here and do not, each with the reason.
  size_t only_summarised = 0;        // Processes whose traces were not asked for.
};

// Tells a run's traces by the names of its files, which it does not open.
RunFiles ArrangeRun(std::span<const std::filesystem::path> files, std::span<const TargetRecord> records);

// A logdir's runs, the newest last. Any other path is one run. It is an error if there is no trace at all.
absl::StatusOr<std::vector<RunFiles>> LocateRuns(const std::filesystem::path& path);

// The same, with only the newest run of a logdir.
absl::StatusOr<RunFiles> LocateRun(const std::filesystem::path& path);

// The steps of that search, for those who search elsewhere than on a disk.
//
// The files that are directly in a folder, as one run, which may have no traces.
absl::StatusOr<RunFiles> ListRun(const std::filesystem::path& folder);

// Whether a run's name is a date, and so tells its age better than the times of its files do.
bool IsNamedForItsTime(const std::filesystem::path& run);

// NOT_FOUND, with the reason, unless one of the runs has a trace. There must be a run.
absl::Status CheckForTraces(const std::vector<RunFiles>& runs);

}  // namespace fleetprof::trace

#endif  // FLEETPROF_TRACE_READ_LOCATE_H_
