// fleetprof list: shows the processes that can be captured.
#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "cli/agent_commands.h"
#include "cli/fleet_options.h"
#include "cli/results.h"
#include "client/processes.h"
#include "nlohmann/json.hpp"

namespace fleetprof::cli {
namespace {

using Json = nlohmann::ordered_json;

std::string OrDash(const std::string& text) { return text.empty() ? "-" : text; }

int ListRegistry(bool as_json) {
  const absl::StatusOr<std::vector<local::Registration>> agents = client::LocalAgents();
  if (!agents.ok()) return Fail(agents.status());
  Json processes = Json::array();
  Table table({{"TARGET"}, {"LISTEN"}, {"VERSION"}, {"COMMAND"}});
  for (const local::Registration& agent : *agents) {
    const std::string target = absl::StrCat("pid:", agent.pid);
    table.AddRow({target, OrDash(agent.listen), agent.version, agent.command});
    processes.push_back({{"target", target},
                         {"identity", {{"pid", agent.pid}, {"command", agent.command}}},
                         {"listen", agent.listen.empty() ? Json(nullptr) : Json(agent.listen)},
                         {"version", agent.version}});
  }
  if (as_json) {
    PrintJson({{"processes", processes}});
  } else if (agents->empty()) {
    PrintLine(absl::StrCat("No process has an agent in ", local::RuntimeFolder(),
                           ". Start one with `fleetprof run -- COMMAND`."));
  } else {
    Print(table.Render());
  }
  return kExitDone;
}

Json StatusJson(const client::Process& process) {
  Json json = ProcessJson(process);
  json["version"] = process.agent ? Json(process.status.version) : Json(nullptr);
  json["sources"] = Json::array();
  for (const client::SourceStatus& source : process.status.sources) {
    json["sources"].push_back({{"name", source.name},
                               {"available", source.available},
                               {"default", source.is_default},
                               {"detail", source.detail}});
  }
  const std::optional<client::TriggerState>& triggers = process.status.flight_recorder.triggers;
  json["snapshots"] = triggers ? triggers->kept : 0;
  return json;
}

std::vector<std::string> StatusRow(const client::Process& process) {
  if (process.xprof_server) return {process.endpoint, "-", "-", "-", "(XProf's server)", "-", "-"};
  const client::AgentStatus& status = process.status;
  std::vector<std::string> sources;
  for (const client::SourceStatus& source : status.sources) {
    if (source.available) sources.push_back(source.name);
  }
  const auto pod = process.labels.find("k8s.pod");
  return {process.endpoint,
          pod != process.labels.end() ? pod->second : status.identity.host,
          absl::StrCat(status.identity.pid),
          status.identity.rank ? absl::StrCat(*status.identity.rank) : "-",
          status.identity.command,
          OrDash(absl::StrJoin(sources, ",")),
          status.session ? DescribeSession(*status.session) : "idle"};
}

int List(const Arguments& arguments) {
  const absl::StatusOr<FleetRequest> request = ReadFleetRequest(arguments);
  if (!request.ok()) return UsageError("list", request.status().message());
  if (request->targets.empty() &&
      (!request->find.filter.empty() || request->find.sample != 0 || arguments.Has("--shard"))) {
    return UsageError("list", "choosing among processes needs a target, such as `local`");
  }
  if (request->targets.empty()) return ListRegistry(request->json);

  const absl::StatusOr<client::Fleet> fleet = FindFleet(*request);
  if (!fleet.ok()) return Fail(fleet.status());
  const std::vector<client::Process>& processes = fleet->processes;
  Json entries = Json::array();
  Table table({{"TARGET"},
               {"HOST"},
               {"PID", Table::kRight},
               {"RANK", Table::kRight},
               {"COMMAND", Table::kLeft, 48},
               {"SOURCES"},
               {"SESSION"}});
  size_t failed = 0, snapshots = 0;
  for (const client::Process& process : processes) {
    if (const auto& triggers = process.status.flight_recorder.triggers) snapshots += triggers->kept;
    entries.push_back(StatusJson(process));
    if (process.error.ok()) {
      table.AddRow(StatusRow(process));
    } else {
      Warn(absl::StrCat(process.name, ": ", process.error.message()));
      ++failed;
    }
  }
  if (request->json) {
    PrintJson({{"processes", entries}});
  } else if (failed < processes.size()) {
    Print(table.Render());
    if (snapshots > 0)
      PrintLine(absl::StrCat("\nTriggers have left ", FormatCount(snapshots, "snapshot"), " for `fleetprof watch`."));
  }
  return ExitStatus(failed, processes.size());
}

}  // namespace

Command ListCommand() {
  return {
      .name = "list",
      .summary = "Show the processes that can be captured",
      .details =
          TargetHelp() +
          "\nWith no target it lists this machine's agents without waking them. With targets it asks each process for\n"
          "its sources and its session.\n",
      .examples = {"fleetprof list", "fleetprof list k8s:prod/app=llm --json"},
      .options = ClientOptions(/*needs_target=*/false, {FleetOptionGroup(), SampleOptionGroup()}),
      .run = List};
}

}  // namespace fleetprof::cli
