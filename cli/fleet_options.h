// The options that choose among a fleet's processes and pace the work on them.
#ifndef FLEETPROF_CLI_FLEET_OPTIONS_H_
#define FLEETPROF_CLI_FLEET_OPTIONS_H_

#include <optional>
#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "absl/time/time.h"
#include "cli/client_options.h"
#include "cli/command.h"
#include "client/processes.h"

namespace fleetprof::cli {

// Which processes, and how many at once.
std::vector<Option> FleetOptionGroup();

// For commands that begin something, since a later one would draw other processes.
std::vector<Option> SampleOptionGroup();

// How much to fetch, how fast, and into which run.
std::vector<Option> FetchOptionGroup();

Option StartAtOption();

struct FleetRequest : ClientRequest {
  client::FindOptions find;
  std::string run;  // If empty, a new one.
  std::optional<absl::Time> start_at;
};

// ReadClientRequest, and whichever of these options were given.
absl::StatusOr<FleetRequest> ReadFleetRequest(const Arguments& arguments);

// Fails if the filter leaves nothing, unless there are other shards.
absl::StatusOr<client::Fleet> FindFleet(const FleetRequest& request);

// The run of that name in the request's logdir, or a new one if the name is empty.
absl::StatusOr<trace::RunFolder> OpenRun(const FleetRequest& request, const std::string& name);

}  // namespace fleetprof::cli

#endif  // FLEETPROF_CLI_FLEET_OPTIONS_H_
