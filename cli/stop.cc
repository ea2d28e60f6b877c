// fleetprof stop: ends a session, and leaves its trace with the agent.
#include "cli/agent_commands.h"
#include "cli/client_options.h"
#include "cli/results.h"
#include "client/capture.h"

namespace fleetprof::cli {
namespace {

int Stop(const Arguments& arguments) {
  const absl::StatusOr<ClientRequest> request = ReadClientRequest(arguments);
  if (!request.ok()) return UsageError("stop", request.status().message());
  return ReportResults(client::StopAll(client::FindProcesses(request->targets, request->timeout)), *request);
}

}  // namespace

Command StopCommand() {
  return {.name = "stop",
          .summary = "Stop recording, and keep the trace for `collect`",
          .details = TargetHelp() + "\nIt ends the running session, whoever started it. Stopping twice does no harm.\n",
          .examples = {"fleetprof stop 127.0.0.1:9012"},
          .options = ClientOptions(/*needs_target=*/true),
          .run = Stop};
}

}  // namespace fleetprof::cli
