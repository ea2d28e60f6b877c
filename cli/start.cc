// fleetprof start: opens a session, and leaves it running.
#include "cli/agent_commands.h"
#include "cli/client_options.h"
#include "cli/results.h"
#include "client/capture.h"

namespace fleetprof::cli {
namespace {

int Start(const Arguments& arguments) {
  const absl::StatusOr<ClientRequest> request = ReadClientRequest(arguments);
  if (!request.ok()) return UsageError("start", request.status().message());
  const std::vector<client::Process> processes = client::FindProcesses(request->targets, request->timeout);
  return ReportResults(client::StartAll(processes, request->session), *request);
}

}  // namespace

Command StartCommand() {
  return {.name = "start",
          .summary = "Start recording, until `stop`",
          .details =
              TargetHelp() +
              "\nA session that nobody stops ends at the agent's time limit, and its trace can still be collected.\n",
          .examples = {"fleetprof start 127.0.0.1:9012 --buffer 1GiB"},
          .options = ClientOptions(/*needs_target=*/true, {SessionOptionGroup()}),
          .run = Start};
}

}  // namespace fleetprof::cli
