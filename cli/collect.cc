// fleetprof collect: saves the traces that agents are keeping.
#include "cli/agent_commands.h"
#include "cli/client_options.h"
#include "cli/results.h"
#include "client/capture.h"
#include "client/store/store.h"

namespace fleetprof::cli {
namespace {

int Collect(const Arguments& arguments) {
  const absl::StatusOr<ClientRequest> request = ReadClientRequest(arguments);
  if (!request.ok()) return UsageError("collect", request.status().message());
  const std::vector<client::Process> processes = client::FindProcesses(request->targets, request->timeout);
  const absl::StatusOr<trace::RunFolder> run = client::CreateRun(request->logdir);
  if (!run.ok()) return FailOnLogdir(run.status());
  return ReportResults(client::CollectAll(processes, request->save, *run), *request, &*run);
}

}  // namespace

Command CollectCommand() {
  return {
      .name = "collect",
      .summary = "Save the trace of a session that has stopped",
      .details =
          TargetHelp() +
          "\nAn agent keeps its trace until it is safely on disk, so this also rescues a `capture` that was killed,\n"
          "cut off or out of space.\n",
      .examples = {"fleetprof collect 127.0.0.1:9012 --logdir logs"},
      .options = ClientOptions(/*needs_target=*/true, {SaveOptionGroup()}),
      .run = Collect};
}

}  // namespace fleetprof::cli
