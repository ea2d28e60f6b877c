// FLEETPROF_OUTPUT: a recording from the process's start to its exit, in the background of any session.
//
// Every child of the process records too, helpers and shell tools included, so a process with no events writes
// nothing. The one that `fleetprof run` started does, to say why.
#ifndef FLEETPROF_AGENT_SESSION_WHOLE_RUN_H_
#define FLEETPROF_AGENT_SESSION_WHOLE_RUN_H_

#include <chrono>
#include <condition_variable>
#include <filesystem>
#include <future>
#include <memory>
#include <mutex>
#include <string>

#include "agent/session/capture.h"
#include "agent/session/core.h"

namespace fleetprof::agent {

class WholeRun {
 public:
  // Returns once it is recording. `source_wait` is how long the sources get to attach first.
  static absl::StatusOr<std::unique_ptr<WholeRun>> Start(Core& core, std::string logdir, std::string run,
                                                         std::chrono::nanoseconds source_wait);
  ~WholeRun();

  // Stops and writes the trace, on the agent's thread. Gives up waiting for it if that makes no progress.
  absl::Status Finish();

 private:
  WholeRun(Core& core, std::string logdir, std::string run, std::unique_ptr<Capture> capture)
      : core_(core), logdir_(std::move(logdir)), run_(std::move(run)), capture_(std::move(capture)) {}

  void Live();
  void LeaveMarker();
  absl::Status Write();

  Core& core_;
  const std::string logdir_;
  const std::string run_;
  std::unique_ptr<Capture> capture_;
  std::filesystem::path marker_;
  std::future<void> thread_;

  std::mutex mutex_;
  std::condition_variable changed_;
  bool finishing_ = false;
  absl::Status result_;  // Ready with thread_.
};

}  // namespace fleetprof::agent

#endif  // FLEETPROF_AGENT_SESSION_WHOLE_RUN_H_
