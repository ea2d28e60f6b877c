// Watches the hub's targets for triggers, and lists the incidents of its logdir, whoever saved them. Thread-safe.
#ifndef FLEETPROF_HUB_FLEET_INCIDENTS_H_
#define FLEETPROF_HUB_FLEET_INCIDENTS_H_

#include <deque>
#include <functional>
#include <memory>
#include <mutex>
#include <optional>
#include <string>
#include <thread>

#include "client/watch/watcher.h"
#include "hub/fleet/fleet.h"
#include "hub/journal.h"
#include "hub/metrics.h"

namespace fleetprof::hub {

struct Trouble {
  absl::Time time;
  std::string message;
};

struct WatchReport {
  bool is_on = false;
  std::optional<client::WatchStatus> status;  // Once the targets have been looked up.
  std::deque<Trouble> troubles;               // The last few, the newest first.
};

class Incidents {
 public:
  // Gives the finding of a run that has just changed. It should return soon after the signal.
  using Explainer = std::function<absl::StatusOr<client::IncidentFinding>(const std::string&, const std::stop_token&)>;

  Incidents(std::shared_ptr<client::Store> store, Journal& journal, Metrics& metrics)
      : store_(std::move(store)), journal_(journal), metrics_(metrics), log_(*store_) {}

  // Goes on until this is destroyed, which saves what has fired.
  void Watch(const Discovery& discovery, Explainer explain);

  WatchReport Report();
  absl::StatusOr<client::IncidentLog::Listing> List(size_t most) { return log_.List(most); }

 private:
  void NoteTrouble(std::string message);
  void NoteStatus(const client::WatchStatus& status);
  void NoteIncident(const client::IncidentNews& news);

  const std::shared_ptr<client::Store> store_;
  Journal& journal_;
  Metrics& metrics_;
  client::IncidentLog log_;
  std::mutex mutex_;
  WatchReport report_;
  std::jthread thread_;
};

}  // namespace fleetprof::hub

#endif  // FLEETPROF_HUB_FLEET_INCIDENTS_H_
