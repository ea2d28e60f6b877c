// fleetprof stop: ends a session, and leaves its trace with the agent.
#include "cli/agent_commands.h"
#include "cli/fleet_options.h"
#include "cli/results.h"
#include "client/capture.h"

namespace fleetprof::cli {
namespace {

int Stop(const Arguments& arguments) {
  const absl::StatusOr<FleetRequest> request = ReadFleetRequest(arguments);
  if (!request.ok()) return UsageError("stop", request.status().message());
  const absl::StatusOr<client::Fleet> fleet = FindFleet(*request);
  if (!fleet.ok()) return Fail(fleet.status());
  return ReportResults(client::StopAll(fleet->processes, request->find.pace), *request);
}

}  // namespace

Command StopCommand() {
  return {.name = "stop",
          .summary = "Stop recording, and keep the trace for `collect`",
          .details = TargetHelp() + "\nIt ends the running session, whoever started it. Stopping twice does no harm.\n",
          .examples = {"fleetprof stop 127.0.0.1:9012"},
          .options = ClientOptions(/*needs_target=*/true, {FleetOptionGroup()}),
          .run = Stop};
}

}  // namespace fleetprof::cli
