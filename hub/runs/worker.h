// Reads traces in a process of its own, so that neither their size nor their faults can take the hub down.
//
// The hub starts its own program again with kWorkerFlag and a task. The worker answers in lines on its stdout.
#ifndef FLEETPROF_HUB_RUNS_WORKER_H_
#define FLEETPROF_HUB_RUNS_WORKER_H_

#include <filesystem>
#include <functional>
#include <stop_token>
#include <string>
#include <string_view>
#include <vector>

#include "absl/status/statusor.h"

namespace fleetprof::hub {

inline constexpr std::string_view kWorkerFlag = "--hub-worker";

// The worker's main. `arguments` are those after kWorkerFlag.
int WorkerMain(const std::vector<std::string>& arguments);

using Parts = std::vector<std::filesystem::path>;

struct IndexFiles {
  std::filesystem::path timeline;
  std::filesystem::path digest;  // It appears last, once both are on the disk.
};

struct IndexProgress {
  std::function<void(double share)> on_read;
  std::function<void()> on_timeline;  // That file can be opened from then on.
};

// INVALID_ARGUMENT if the file is JSON, but no trace.
absl::Status IndexInWorker(const Parts& trace, const IndexFiles& out, const IndexProgress& progress,
                           const std::stop_token& stop);

// Converts the traces into one file, whose ending gives its format. Returns a sentence for whatever was left out.
absl::StatusOr<std::vector<std::string>> ExportInWorker(const std::vector<Parts>& traces,
                                                        const std::filesystem::path& out, const std::stop_token& stop);

}  // namespace fleetprof::hub

#endif  // FLEETPROF_HUB_RUNS_WORKER_H_
