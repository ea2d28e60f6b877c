// The captures that this hub is making, and the last few that it made. Thread-safe.
#ifndef FLEETPROF_HUB_FLEET_CAPTURES_H_
#define FLEETPROF_HUB_FLEET_CAPTURES_H_

#include <functional>
#include <list>
#include <memory>
#include <mutex>
#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "absl/time/time.h"
#include "client/capture.h"
#include "client/store/store.h"
#include "hub/journal.h"
#include "hub/metrics.h"

namespace fleetprof::hub {

struct CaptureOrder {
  std::string user;
  std::vector<client::Process> processes;
  client::SessionOptions session;
  std::vector<std::string> labels;
};

struct TargetProgress {
  std::string id;
  std::string name;
  // "preparing", "recording", "stopped" or "saving", and in the end "saved", "empty", "failed" or "cancelled".
  std::string_view state = "preparing";
  uint64_t bytes = 0;
  uint64_t events = 0;
  std::string error;
  std::vector<std::string> warnings;
};

struct CaptureProgress {
  std::string id;
  std::string user;
  std::string run;
  // "running", and in the end "saved", "partial", "failed" or "cancelled".
  std::string_view state = "running";
  absl::Time began;
  std::optional<absl::Time> recording_since;
  absl::Duration duration;
  uint32_t steps = 0;
  bool from_ring = false;
  std::vector<TargetProgress> targets;
};

class Captures {
 public:
  // `on_change` is called as a capture begins to record, with no run, and as it ends, with its run if it left one.
  Captures(std::shared_ptr<client::Store> store, Journal& journal, Metrics& metrics,
           std::function<void(const std::string& run, const CaptureOrder&)> on_change);
  // Ends the recordings early, and waits until they are saved.
  ~Captures();

  // Ends the recordings early, and returns at once.
  void FinishEarly();

  // Returns at once.
  absl::StatusOr<CaptureProgress> Start(CaptureOrder order);

  // The newest first.
  std::vector<CaptureProgress> List();
  absl::StatusOr<CaptureProgress> Get(std::string_view id);

  // Stops recording now. With `discard`, whatever is not yet saved is thrown away.
  absl::Status Stop(std::string_view id, bool discard, const std::string& user);

 private:
  struct Job;

  void Run(Job& job, CaptureOrder order, const trace::RunFolder& run);
  absl::StatusOr<Job*> Find(std::string_view id);

  std::shared_ptr<client::Store> store_;
  Journal& journal_;
  Metrics& metrics_;
  std::function<void(const std::string&, const CaptureOrder&)> on_change_;
  std::mutex start_mutex_;
  std::mutex mutex_;  // For the list, and for each job's progress.
  std::list<std::unique_ptr<Job>> jobs_;
};

}  // namespace fleetprof::hub

#endif  // FLEETPROF_HUB_FLEET_CAPTURES_H_
