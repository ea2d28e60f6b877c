// What all of a process's captures share. A forked child abandons its parent's Core, and makes its own.
#ifndef FLEETPROF_AGENT_SESSION_CORE_H_
#define FLEETPROF_AGENT_SESSION_CORE_H_

#include <future>
#include <mutex>

#include "agent/recorder/recorder.h"
#include "agent/session/cgroup.h"
#include "agent/session/host.h"
#include "agent/session/memory_ledger.h"
#include "agent/session/source_runner.h"
#include "local/settings.h"
#include "trace/report.h"

namespace fleetprof::agent {

// Thread-safe.
class Core {
 public:
  Core(Host& host, Recorder& recorder, const Sources& sources, Cgroup cgroup = Cgroup());
  // Every capture and trace must be gone.
  ~Core();

  trace::Identity Identity() const;

  // Empty for an id that no source has.
  std::string SourceName(size_t index) const;

  // The sources that some words stand for. With no words, those of the process's settings, or else the cheap ones.
  absl::StatusOr<SourceSet> ChooseSources(const std::vector<std::string>& words) const;

  // A capture calls the first once its window is open, and the second once it is closed.
  void BeginCapture(SourceSet wanted);
  void EndCapture(SourceSet wanted);

  // For a capture that stops wanting annotations for a while, with -1 and then 1.
  void WantAnnotations(int change) { CountCapture(Bit(SourceId::kAnnotations), change); }

  // fleetprof_session_active() is true while a session runs, and while any capture holds a device's tracer.
  void SetSessionRunning(bool running) { SetActive(session_running_, running); }

 private:
  // Before `runner`, whose threads use them until it is gone.
  std::mutex active_mutex_;
  bool session_running_ = false;
  bool holds_tracer_ = false;

 public:
  Host& host;
  Recorder& recorder;
  const Sources& sources;
  const local::Settings settings;
  const Cgroup cgroup;
  MemoryLedger ledger;
  SourceRunner runner;

 private:
  void SetActive(bool& cause, bool value);
  void CountCapture(SourceSet wanted, int change);

  std::mutex mutex_;
  int annotating_captures_ = 0;
  std::future<void> keeping_ahead_;
};

}  // namespace fleetprof::agent

#endif  // FLEETPROF_AGENT_SESSION_CORE_H_
