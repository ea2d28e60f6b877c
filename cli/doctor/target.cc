#include "cli/doctor/target.h"

#include <algorithm>

#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"
#include "cli/doctor/port.h"
#include "cli/doctor/process.h"
#include "cli/results.h"
#include "client/processes.h"
#include "local/registry.h"
#include "local/version.h"

namespace fleetprof::cli {
namespace {

using absl::StrCat;

// Each may take kLongestProbe, and a fleet's members mostly fail alike.
constexpr size_t kMostExplained = 4;
constexpr absl::Duration kLongestProbe = absl::Seconds(3);

// A smaller buffer holds less than a second of a busy PyTorch process.
constexpr uint64_t kUsefulBufferBytes = uint64_t{16} << 20;

std::vector<std::string> Explain(const client::Process& process, const client::CredentialOptions& credentials,
                                 absl::Duration timeout) {
  const absl::StatusOr<std::vector<client::Target>> parsed = client::ParseTargets({process.endpoint});
  if (!parsed.ok() || parsed->size() != 1) return {};
  const client::Target& target = parsed->front();
  if (target.kind == client::Target::Kind::kAddress)
    return ExplainAddress(target.host, target.port, credentials, std::min(timeout, kLongestProbe));
  if (target.kind != client::Target::Kind::kPid) return {};
  if (!absl::IsNotFound(process.error)) {
    if (IsStopped(target.pid)) return {"the process is stopped. Detach its debugger, or `kill -CONT` it."};
    return {};
  }
  std::string cause = ExplainMissingAgent(target.pid);
  return cause.empty() ? std::vector<std::string>() : std::vector{std::move(cause)};
}

Check CheckMemory(const client::Process& process) {
  const std::string subject = process.name + " memory";
  const std::string id = client::NewSessionId();
  const client::SessionOptions options{
      .owner = client::OwnerName() + "'s doctor", .sources = {"annotations"}, .duration = absl::Milliseconds(1)};
  const absl::Status started = process.agent->Start(id, options).status();
  const absl::StatusOr<trace::CaptureReport> report = started.ok() ? process.agent->Stop(id) : started;
  if (report.ok()) process.agent->Release(id).IgnoreError();
  if (absl::IsResourceExhausted(report.status()))
    return {Verdict::kFailed, subject, StrCat("no capture can start: ", report.status().message())};
  if (!report.ok()) return {Verdict::kNote, subject, StrCat("not tried: ", report.status().message())};

  const std::string gets = StrCat("a capture gets a buffer of ", local::FormatSize(report->buffer_bytes));
  if (std::ranges::none_of(report->warnings,
                           [](const std::string& text) { return absl::StrContains(text, "memory limit"); }))
    return {Verdict::kOk, subject, gets};
  return {report->buffer_bytes < kUsefulBufferBytes ? Verdict::kFailed : Verdict::kNote, subject,
          StrCat(gets,
                 ", which is half of what the process's memory limit leaves free. Raise that limit "
                 "(resources.limits.memory, --mem or MemoryMax), or capture for less time.")};
}

void CheckAgent(const client::Process& process, std::vector<Check>& checks) {
  const client::AgentStatus& status = process.status;
  checks.push_back({status.version == kVersion && !status.session ? Verdict::kOk : Verdict::kNote, process.name,
                    StrCat(status.identity.command, " on ", status.identity.host, ", agent ", status.version, ", ",
                           status.session ? DescribeSession(*status.session) : "idle")});
  const bool is_here =
      status.identity.host == client::HostName() && status.key == local::ProcessKey(status.identity.pid);
  if (const std::optional<local::Settings> settings = is_here ? SettingsOf(status.identity.pid) : std::nullopt) {
    for (const std::string& problem : settings->problems)
      checks.push_back({Verdict::kFailed, process.name + " variables", problem});
  }
  if (!status.session) checks.push_back(CheckMemory(process));
  for (const client::SourceStatus& source : status.sources) {
    const std::string_view state = !source.available   ? "unavailable"
                                   : source.is_default ? "on by default"
                                                       : "on when named";
    checks.push_back({source.available ? Verdict::kOk : Verdict::kNote, StrCat(process.name, " ", source.name),
                      StrCat(state, source.detail.empty() ? "" : ": ", source.detail)});
  }
}

}  // namespace

std::vector<Check> CheckTargets(const std::vector<client::Target>& targets,
                                const client::CredentialOptions& credentials, absl::Duration timeout) {
  std::vector<Check> checks;
  size_t failed = 0;
  for (const client::Process& process : client::FindProcesses(targets, timeout)) {
    if (process.agent) {
      CheckAgent(process, checks);
    } else if (process.xprof_server) {
      checks.push_back({Verdict::kOk, process.name, "XProf's own server: `capture --duration` works"});
    } else {
      std::vector<std::string> causes;
      if (++failed <= kMostExplained) causes = Explain(process, credentials, timeout);
      // The client's own message guesses at the cause.
      if (causes.empty() || !absl::IsNotFound(process.error)) causes.emplace(causes.begin(), process.error.message());
      for (std::string& cause : causes) checks.push_back({Verdict::kFailed, process.name, std::move(cause)});
    }
  }
  return checks;
}

}  // namespace fleetprof::cli
