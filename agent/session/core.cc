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

SourceSet ToSourceSet(const std::vector<std::string>& names) {
  SourceSet set = 0;
  for (size_t source = 0; source < kSourceCount; ++source) {
    if (std::ranges::find(names, kSourceNames[source].name) != names.end()) set |= Bit(static_cast<SourceId>(source));
  }
  return set;
}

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

SourceSet Core::DefaultSources() const {
  if (!settings.sources.empty()) return ToSourceSet(local::ExpandSources(settings.sources).value);
  SourceSet set = 0;
  for (size_t source = 0; source < kSourceCount; ++source) {
    if (kSourceNames[source].is_default) set |= Bit(static_cast<SourceId>(source));
  }
  return set;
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
