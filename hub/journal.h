// Who did what. Each entry is a small file in the logdir, so hubs that share one also share this. Thread-safe.
//
//   LOGDIR/fleetprof/journal/2026-03-14/NANOSECONDS-RANDOM.json
#ifndef FLEETPROF_HUB_JOURNAL_H_
#define FLEETPROF_HUB_JOURNAL_H_

#include <functional>
#include <map>
#include <mutex>
#include <string>
#include <string_view>
#include <vector>

#include "absl/status/statusor.h"
#include "client/store/store.h"
#include "hub/http/json.h"
#include "hub/metrics.h"

namespace fleetprof::hub {

struct Action {
  std::string user;
  std::string verb;  // "capture", "delete" and so on.
  std::string run;
  std::string detail;
  std::vector<std::string> processes;
};

class Journal {
 public:
  // `say` gets a line for each entry and each fault.
  Journal(client::Store& store, Metrics& metrics, std::function<void(std::string_view)> say)
      : store_(store), metrics_(metrics), say_(std::move(say)) {}

  // An entry that cannot be stored is a fault, and stops nothing: a full disk must not forbid deleting.
  void Record(const Action& action);

  // For work that no request waits for. `task` is one word.
  void Fault(std::string_view task, const absl::Status& status);

  // The newest first.
  absl::StatusOr<Json> Newest(size_t count);

 private:
  client::Store& store_;
  Metrics& metrics_;
  std::function<void(std::string_view)> say_;
  std::mutex mutex_;
  std::map<std::string, Json> last_read_;  // By path. Entries never change.
};

}  // namespace fleetprof::hub

#endif  // FLEETPROF_HUB_JOURNAL_H_
