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
#include <filesystem>
#include <future>
#include <memory>
#include <string>

#include "agent/ring/spool.h"
#include "agent/session/backing.h"
#include "agent/session/capture.h"
#include "agent/session/core.h"

namespace fleetprof::agent {

class WholeRun {
 public:
  // Returns once it is recording. `source_wait` is how long the sources get to attach first. A forked child is apt to
  // end at any moment, and so saves no other's spool.
  static absl::StatusOr<std::unique_ptr<WholeRun>> Start(Core& core, std::string logdir, std::string run,
                                                         std::chrono::nanoseconds source_wait, bool is_forked);
  ~WholeRun();

  // Stops and writes the trace, on the agent's thread. Gives up waiting for it if that makes no progress. An error
  // says what became of the trace.
  absl::Status Finish();

 private:
  WholeRun(Core& core, RingOrigin origin, std::unique_ptr<Capture> capture, bool is_forked)
      : core_(core),
        origin_(std::move(origin)),
        is_forked_(is_forked),
        capture_(std::move(capture)),
        spool_(core.recorder, capture_->window()) {}

  void Live();
  void Settle(Description& description);
  void SaveTheDead() const;
  absl::Status Write();

  Core& core_;
  RingOrigin origin_;
  const bool is_forked_;
  std::unique_ptr<Capture> capture_;
  Spool spool_;
  std::unique_ptr<RingFile> file_;
  std::future<void> thread_;
  std::atomic<bool> finishing_ = false;
  absl::Status result_;  // Ready with thread_.
};

}  // namespace fleetprof::agent

#endif  // FLEETPROF_AGENT_SESSION_WHOLE_RUN_H_
