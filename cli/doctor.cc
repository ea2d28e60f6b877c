// fleetprof doctor: says what works here, and why the rest does not.
#include <sys/un.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <cerrno>
#include <cstring>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "cli/agent_commands.h"
#include "cli/client_options.h"
#include "cli/credential_options.h"
#include "cli/device_check/device_check.h"
#include "cli/doctor/program.h"
#include "cli/doctor/target.h"
#include "cli/doctor/trial_capture.h"
#include "cli/installation.h"
#include "cli/output.h"
#include "local/registry.h"
#include "local/settings.h"
#include "local/version.h"
#include "nlohmann/json.hpp"

namespace fleetprof::cli {
namespace {

using Json = nlohmann::ordered_json;

// A driver's first start, and compiling a kernel, can take a while.
constexpr absl::Duration kShortestDeviceTimeout = absl::Seconds(90);

Check CheckRuntimeFolder() {
  const std::string folder = local::RuntimeFolder();
  std::string problem = local::PrepareRuntimeFolder(folder);
  if (problem.empty() && access(folder.c_str(), R_OK | W_OK | X_OK) != 0) problem = std::strerror(errno);
  constexpr int64_t kLargestPid = 4194304;
  if (sockaddr_un address{};
      problem.empty() && !local::UnixAddress(local::SocketPath(folder, local::ProcessKey(kLargestPid)), address)) {
    problem = "its path is too long for a socket";
  }
  if (!problem.empty()) {
    return {Verdict::kFailed, "runtime folder",
            absl::StrCat("cannot use ", folder, ": ", problem, ". Set FLEETPROF_RUNTIME_DIR to another folder.")};
  }
  return {Verdict::kOk, "runtime folder",
          absl::StrCat(folder, ", with ", FormatCount(local::ListAgents(folder).size(), "agent"))};
}

void CheckVariables(std::vector<Check>& checks) {
  // The reader shows which names exist by asking for them.
  std::vector<std::string> known = CredentialVariables();
  known.insert(known.end(),
               {"FLEETPROF_KUBE_CONTEXT", "FLEETPROF_RUNTIME_DIR", "FLEETPROF_S3_CACHE", "FLEETPROF_S3_CACHE_SIZE"});
  const local::Settings settings = local::ReadSettings([&](const char* name) {
    known.emplace_back(name);
    return local::GetVariable(name);
  });
  std::vector<std::string> set;
  std::vector<std::string> unknown;
  for (char** entry = environ; *entry != nullptr; ++entry) {
    const std::string name(*entry, std::strcspn(*entry, "="));
    if (name.starts_with("FLEETPROF_")) (std::ranges::find(known, name) != known.end() ? set : unknown).push_back(name);
  }
  for (const std::string& problem : settings.problems) checks.push_back({Verdict::kFailed, "variables", problem});
  if (settings.problems.empty()) {
    checks.push_back({Verdict::kOk, "variables", set.empty() ? "none is set" : absl::StrJoin(set, ", ")});
  }
  if (!unknown.empty()) {
    checks.push_back({Verdict::kNote, "variables", "not among the agent's settings: " + absl::StrJoin(unknown, ", ")});
  }
}

void CheckInstallation(absl::Duration timeout, std::vector<Check>& checks) {
  const absl::StatusOr<std::string> agent = PreloadableAgent();
  checks.push_back(agent.ok() ? Check{Verdict::kOk, "agent", absl::StrCat(*agent, ", for fleetprof ", kVersion)}
                              : Check{Verdict::kFailed, "agent", std::string(agent.status().message())});
  const Check folder = checks.emplace_back(CheckRuntimeFolder());
  CheckVariables(checks);
  if (!agent.ok() || folder.verdict != Verdict::kOk) {
    checks.push_back({Verdict::kNote, "trial capture", "not tried, because of the failure above"});
  } else if (const absl::Status trial = TrialCapture(InstallationFolder(), *agent, timeout); trial.ok()) {
    checks.push_back(
        {Verdict::kOk, "trial capture", "started a process with the agent, recorded it and saved its trace"});
  } else {
    checks.push_back({Verdict::kFailed, "trial capture", std::string(trial.message())});
  }
}

Check CheckProgram(const std::string& command) {
  const absl::StatusOr<std::optional<Obstacle>> obstacle = InspectProgram(command);
  if (!obstacle.ok()) return {Verdict::kFailed, command, std::string(obstacle.status().message())};
  if (*obstacle) return {Verdict::kFailed, command, "it " + (*obstacle)->text};
  return {Verdict::kOk, command, "it can load the agent"};
}

int Doctor(const Arguments& arguments) {
  const absl::StatusOr<ClientRequest> request = ReadClientRequest(arguments);
  if (!request.ok()) return UsageError("doctor", request.status().message());
  const std::string device = arguments.Get("--device");
  if (arguments.Has("--device") && device != "cuda" && device != "xpu")
    return UsageError("doctor", "--device must be cuda or xpu, and not '" + device + "'");
  std::vector<Check> checks;
  ShowProgress("Checking");
  CheckInstallation(request->timeout, checks);
  if (!device.empty()) {
    const std::string scratch =
        absl::StrCat(local::RuntimeFolder(), "/doctor-", device, "-", local::ProcessKey(getpid()));
    for (Check& check :
         CheckDevice(device, InstallationFolder(), scratch, std::max(request->timeout, kShortestDeviceTimeout)))
      checks.push_back(std::move(check));
  }
  if (arguments.Has("--program")) checks.push_back(CheckProgram(arguments.Get("--program")));
  const client::CredentialOptions credentials = ReadCredentialOptions(arguments).value_or(client::CredentialOptions{});
  for (Check& check : CheckTargets(request->targets, credentials, request->timeout)) checks.push_back(std::move(check));

  constexpr std::array kVerdicts = {"ok", "note", "failed"};
  Table table;
  Json entries = Json::array();
  for (const Check& check : checks) {
    const char* verdict = kVerdicts[static_cast<size_t>(check.verdict)];
    table.AddRow({verdict, check.subject, check.detail});
    entries.push_back({{"subject", check.subject}, {"verdict", verdict}, {"detail", check.detail}});
  }
  const bool healthy = std::ranges::find(checks, Verdict::kFailed, &Check::verdict) == checks.end();
  if (request->json) {
    PrintJson({{"ok", healthy}, {"checks", entries}});
  } else {
    Print(table.Render());
  }
  return healthy ? kExitDone : kExitFailed;
}

}  // namespace

Command DoctorCommand() {
  std::vector<Option> options = ClientOptions(/*needs_target=*/false);
  options.push_back({"--program", "FILE", "Say whether this program can load the agent, without running it"});
  options.push_back({"--device", "KIND", "Run and capture known work on the first card of this kind: cuda or xpu"});
  return {.name = "doctor",
          .summary = "Check the installation, and say why a process cannot be captured",
          .details = TargetHelp() +
                     "\nIt checks the agent, the runtime folder and the FLEETPROF_* variables, and captures a process "
                     "of its own.\n"
                     "For each target it says which sources can run and how much memory a capture gets, or why it "
                     "cannot be reached.\n",
          .examples = {"fleetprof doctor", "fleetprof doctor 127.0.0.1:9012", "fleetprof doctor pid:4711",
                       "fleetprof doctor --device cuda"},
          .options = std::move(options),
          .run = Doctor};
}

}  // namespace fleetprof::cli
