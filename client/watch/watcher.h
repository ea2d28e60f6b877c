// Watches a fleet's triggers, and saves each incident as one run with the same window from every peer.
//
//   Watch({.lookout = {.targets = {"k8s:prod/app=llm"}, ...}, .store = store, .on_incident = Show}, stop);
//
//   Lookout ─ sightings ─► a queue for each group ─ once their windows are over ─► Settle ─► Gather ─► explain
//
// Any number of watchers may share a logdir, and make one run of each incident between them. A snapshot stays with its
// agent until its moment is in the logdir, so what one watcher leaves undone the next one finds. docs/incidents.md has
// the rules.
#ifndef FLEETPROF_CLIENT_WATCH_WATCHER_H_
#define FLEETPROF_CLIENT_WATCH_WATCHER_H_

#include <functional>
#include <memory>
#include <optional>
#include <stop_token>
#include <string>

#include "absl/status/statusor.h"
#include "client/capture.h"
#include "client/store/store.h"
#include "client/watch/incident.h"
#include "client/watch/lookout.h"

namespace fleetprof::client {

struct IncidentNews {
  Incident incident;
  bool is_first = false;  // Else more has been saved into a run that was told of before.
  bool is_ours = false;   // Else another watcher saved it.
  absl::StatusOr<IncidentFinding> finding = absl::UnknownError("it is not yet known");
};

struct WatchOptions {
  LookoutOptions lookout;
  std::shared_ptr<Store> store;
  SaveOptions save;
  std::string owner;
  size_t most_incidents = SIZE_MAX;  // Then it returns.

  // Reads a run. It is called on a thread of its own, for one run at a time.
  std::function<absl::StatusOr<IncidentFinding>(const Incident&)> explain;

  // These are called on the watcher's thread, like the lookout's. `place` counts the group's triggers that now wait.
  std::function<void(const Alarm&, size_t place)> on_trigger;
  std::function<void(const IncidentNews&)> on_incident;
  std::function<void(const absl::Status&)> on_fault;  // Of the logdir. One that lasts is told once.
};

// Returns some time after `stop`, when what had fired by then is saved, with its window cut short if need be. The
// result is the number of triggers whose snapshots had to be left with their agents.
size_t Watch(const WatchOptions& options, const std::stop_token& stop);

// Whether incidents could be saved now.
absl::Status CheckLogdir(Store& store);

}  // namespace fleetprof::client

#endif  // FLEETPROF_CLIENT_WATCH_WATCHER_H_
