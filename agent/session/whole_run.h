// FLEETPROF_OUTPUT: a recording from the process's start to its exit, in the background of any session.
//
// Every child of the process records too, helpers and shell tools included, so a process with no events writes
// nothing. The one that `fleetprof run` started does, to say why.
//
// The events are in a Spool meanwhile. If the process ends without calling exit, another that has the same logdir saves
// that, or else `fleetprof recover` does.
#ifndef FLEETPROF_AGENT_SESSION_WHOLE_RUN_H_
#define FLEETPROF_AGENT_SESSION_WHOLE_RUN_H_

#include <atomic>
#include <chrono>
#include <condition_variable>
#include <filesystem>
#include <future>
#include <memory>
#include <mutex>
#include <set>
#include <string>

#include "absl/functional/function_ref.h"
#include "agent/ring/spool.h"
#include "agent/session/backing.h"
#include "agent/session/capture.h"
#include "agent/session/core.h"

namespace fleetprof::agent {

class WholeRun {
 public:
  // Returns once it is recording. `source_wait` is how long the sources get to attach first.
  static absl::StatusOr<std::unique_ptr<WholeRun>> Start(Core& core, std::string logdir, std::string run,
                                                         std::chrono::nanoseconds source_wait);
  ~WholeRun();

  // Stops and writes the trace, on the agent's thread. Gives up waiting after a time that grows with the buffer. An
  // error says what became of the trace.
  absl::Status Finish();

 private:
  WholeRun(Core& core, RingOrigin origin, std::unique_ptr<Capture> capture)
      : core_(core),
        origin_(std::move(origin)),
        capture_(std::move(capture)),
        spool_(core.recorder, capture_->window()) {}

  void Live();
  // Repeats a step for as long as it runs out of memory, or until the run finishes.
  void Insist(absl::FunctionRef<void()> step);
  void KeepSpool();
  void LeaveMarker();
  void SaveTheDead(bool is_last_try);
  absl::Status Write();

  Core& core_;
  RingOrigin origin_;
  std::unique_ptr<Capture> capture_;
  Spool spool_;
  std::unique_ptr<RingFile> file_;
  std::set<std::filesystem::path> unsaved_;  // Spools that it has tried and failed to save.
  std::future<void> thread_;
  absl::Status result_;  // Ready with thread_.

  std::mutex mutex_;
  std::condition_variable changed_;
  std::atomic<bool> finishing_ = false;
  bool is_settled_ = false;  // With it, origin_ has its marker.
};

}  // namespace fleetprof::agent

#endif  // FLEETPROF_AGENT_SESSION_WHOLE_RUN_H_
