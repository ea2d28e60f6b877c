// fleetprof start: opens a session, and leaves it running.
#include "cli/agent_commands.h"
#include "cli/fleet_options.h"
#include "cli/results.h"
#include "client/capture.h"

namespace fleetprof::cli {
namespace {

int Start(const Arguments& arguments) {
  const absl::StatusOr<FleetRequest> request = ReadFleetRequest(arguments);
  if (!request.ok()) return UsageError("start", request.status().message());
  const absl::StatusOr<client::Fleet> fleet = FindFleet(*request);
  if (!fleet.ok()) return Fail(fleet.status());
  return ReportResults(client::StartAll(fleet->processes, request->session, request->find.pace), *request);
}

}  // namespace

Command StartCommand() {
  return {
      .name = "start",
      .summary = "Start recording, until `stop`",
      .details =
          TargetHelp() +
          "\nA session that nobody stops ends at the agent's time limit, and its trace can still be collected.\n",
      .examples = {"fleetprof start 127.0.0.1:9012 --buffer 1GiB"},
      .options = ClientOptions(/*needs_target=*/true, {SessionOptionGroup(), FleetOptionGroup(), SampleOptionGroup()}),
      .run = Start};
}

}  // namespace fleetprof::cli
