// Finds the incident that some triggers belong to, or opens one, and brings its run up to date.
//
// It works under a claim on the group, and goes only by what the logdir says. So it may be repeated, by this watcher or
// by another, and what is done is not done again. The order is what makes a cut at any point safe:
//
//   note the triggers ─ save the traces ─ note what is stored ─ release those snapshots
#ifndef FLEETPROF_CLIENT_WATCH_SETTLE_H_
#define FLEETPROF_CLIENT_WATCH_SETTLE_H_

#include <functional>
#include <memory>
#include <optional>
#include <stop_token>
#include <vector>

#include "client/capture.h"
#include "client/watch/incident.h"
#include "client/watch/lookout.h"

namespace fleetprof::client {

struct Settling {
  std::shared_ptr<Store> store;
  IncidentLog& log;
  const SaveOptions& save;
  std::string owner;
  PeerGroup group;
  std::vector<Sighting> sightings;  // The first chooses the incident.
  std::vector<Process> peers;
  bool may_open = true;
  std::stop_token give_up;  // Ends the wait for another watcher.
};

struct Settled {
  absl::Status error;                // Of the logdir.
  std::optional<Incident> incident;  // Absent after an error, or if none could be opened.
  bool changed = false;
  bool is_old = false;              // It was done before any of these triggers' streams was opened.
  std::vector<Sighting> unrelated;  // They belong to other incidents.
  std::vector<Sighting> unstored;   // Their agents should still have the snapshots.
};

// Blocks.
Settled Settle(Settling settling);

}  // namespace fleetprof::client

#endif  // FLEETPROF_CLIENT_WATCH_SETTLE_H_
