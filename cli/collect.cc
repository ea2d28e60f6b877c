// fleetprof collect: saves the traces that agents are keeping.
#include "cli/agent_commands.h"
#include "cli/fleet_options.h"
#include "cli/results.h"
#include "client/capture.h"
#include "client/store/store.h"

namespace fleetprof::cli {
namespace {

int Collect(const Arguments& arguments) {
  const absl::StatusOr<FleetRequest> request = ReadFleetRequest(arguments);
  if (!request.ok()) return UsageError("collect", request.status().message());
  const absl::StatusOr<client::Fleet> fleet = FindFleet(*request);
  if (!fleet.ok()) return Fail(fleet.status());
  const std::string name = request->run.empty() ? client::UnfinishedRun(fleet->processes) : request->run;
  const absl::StatusOr<trace::RunFolder> run = OpenRun(*request, name);
  if (!run.ok()) return FailOnLogdir(run.status());
  // Without them, a trace that was saved but not released is only saved twice.
  std::vector<trace::TargetRecord> saved;
  if (!name.empty()) saved = client::ReadRecords(**client::OpenStore(request->logdir), name).value_or(saved);
  return ReportResults(client::CollectAll(fleet->processes, request->save, *run, saved), *request, &*run);
}

}  // namespace

Command CollectCommand() {
  return {
      .name = "collect",
      .summary = "Save the trace of a session that has stopped",
      .details =
          TargetHelp() +
          "\nAn agent keeps its trace until it is safely on disk, so this also rescues a `capture` that was killed,\n"
          "cut off or out of space. It then finishes the run that the capture began.\n",
      .examples = {"fleetprof collect 127.0.0.1:9012 --logdir logs"},
      .options = ClientOptions(/*needs_target=*/true, {SaveOptionGroup(), FetchOptionGroup(), FleetOptionGroup()}),
      .run = Collect};
}

}  // namespace fleetprof::cli
