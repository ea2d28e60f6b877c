#include "agent/session/core.h"

#include <sys/utsname.h>
#include <unistd.h>

#include <algorithm>

#include "local/launcher.h"
#include "local/registry.h"

namespace fleetprof::agent {
namespace {

local::VariableLookup VariablesOf(Host& host) {
  return [&host](const char* name) { return host.Variable(name); };
}

}  // namespace

Core::Core(Host& host, Recorder& recorder, const Sources& sources, Cgroup cgroup)
    : host(host),
      recorder(recorder),
      sources(sources),
      settings(local::ReadSettings(VariablesOf(host))),
      cgroup(std::move(cgroup)),
      ledger(this->cgroup, host.RuntimeFolder(), host.Key()),
      runner(host, sources, [this](bool held) { SetActive(holds_tracer_, held); }) {}

Core::~Core() {
  if (!keeping_ahead_.valid()) return;
  recorder.StopKeepingAhead();
  keeping_ahead_.wait();
}

trace::Identity Core::Identity() const {
  utsname machine{};
  uname(&machine);
  trace::Identity identity{.host = machine.nodename,
                           .pid = getpid(),
                           .command = local::OwnCommand(),
                           .job = !settings.job.empty() ? settings.job : local::LauncherJob(VariablesOf(host)),
                           .rank = local::LauncherRank(VariablesOf(host)),
                           .labels = host.Labels()};
  if (!identity.rank) identity.rank = local::TitleRank(identity.command);
  return identity;
}

std::string Core::SourceName(size_t index) const {
  if (index < kSourceNames.size()) return std::string(kSourceNames[index].name);
  return sources[index] != nullptr ? sources[index]->OwnName() : "";
}

absl::StatusOr<SourceSet> Core::ChooseSources(const std::vector<std::string>& words) const {
  local::Parsed<std::vector<std::string>> names = local::ExpandSources(words.empty() ? settings.sources : words);
  if (!names) return absl::InvalidArgumentError(names.error);
  const bool takes_defaults = names.value.empty();
  SourceSet set = 0;
  for (size_t index = 0; index < kSourceCount; ++index) {
    // Whoever configures a plug-in wants it to run.
    const bool is_default = index < kSourceNames.size() ? kSourceNames[index].is_default : sources[index] != nullptr;
    if (takes_defaults ? is_default : std::erase(names.value, SourceName(index)) > 0)
      set |= Bit(static_cast<SourceId>(index));
  }
  if (names.value.empty()) return set;
  return absl::InvalidArgumentError("the process has no source '" + names.value.front() +
                                    "'. Its plug-ins are those that FLEETPROF_PLUGINS named when it started");
}

void Core::SetActive(bool& cause, bool value) {
  const std::lock_guard lock(active_mutex_);
  cause = value;
  host.SetSessionActive(session_running_ || holds_tracer_);
}

void Core::BeginCapture(SourceSet wanted) { CountCapture(wanted, 1); }
void Core::EndCapture(SourceSet wanted) { CountCapture(wanted, -1); }

void Core::CountCapture(SourceSet wanted, int change) {
  const std::lock_guard lock(mutex_);
  if (!keeping_ahead_.valid()) keeping_ahead_ = host.Run("fleetprof-pages", [this] { recorder.KeepAhead(); });
  if ((wanted & Bit(SourceId::kAnnotations)) != 0) annotating_captures_ += change;
  host.SetAnnotating(annotating_captures_ > 0);
}

}  // namespace fleetprof::agent
