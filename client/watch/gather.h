// Saves an incident's window from each of its processes, and says which snapshots the run now stands in for.
//
// For each process, the first of these that applies:
//   1. The run already has all that is wanted of it.
//   2. Its ring reaches back over the window. That cut is saved, and replaces any narrower trace of it in the run.
//   3. It has snapshots. They were frozen earlier, so they are saved in the cut's place.
//   4. What its ring still has is saved, with the agent's warning.
//   5. It gets a record of its failure.
#ifndef FLEETPROF_CLIENT_WATCH_GATHER_H_
#define FLEETPROF_CLIENT_WATCH_GATHER_H_

#include <map>
#include <set>
#include <span>
#include <string>
#include <vector>

#include "client/capture.h"
#include "client/store/store.h"
#include "client/watch/incident.h"
#include "client/watch/lookout.h"

namespace fleetprof::client {

// A session that an agent has.
struct Held {
  Process process;
  std::string id;
};

struct Gathering {
  Store& store;
  const trace::RunFolder& run;
  const Incident& incident;
  const SaveOptions& save;
  bool is_wider = false;                       // The run may lack some of the window, even of those that it has.
  std::span<const Sighting> sightings;         // Those that are not yet stored.
  std::span<const trace::TargetRecord> saved;  // The run's records so far.
  std::vector<Process> peers;
};

struct Gathered {
  bool changed = false;
  std::set<std::string> stored;                 // Ids of triggers.
  std::map<std::string, absl::Status> refused;  // By trigger: why its snapshot is not to be had. NOT_FOUND is final.
  std::vector<Held> cuts;                       // That have served.
  std::vector<Held> unsaved;                    // Cuts that another attempt would find again.
  absl::Status error;                           // Of a failure that could not be recorded.
};

// Releases nothing.
Gathered Gather(Gathering gathering);

// Stops the sessions and releases them. One that remains is told of again, or expires.
void ReleaseAll(std::span<const Held> sessions, const Pace& pace);

}  // namespace fleetprof::client

#endif  // FLEETPROF_CLIENT_WATCH_GATHER_H_
