// Runs a job with the GIL, on a thread that exists only for that.
//
//   GilRunner runner(python, fork_gate, job, at_shutdown);
//   if (runner.Run(500ms) == GilRunner::kDone) ...
//
// The application may keep the GIL for as long as it likes, and CPython ends or hangs a thread that asks for it during
// finalisation. Neither can reach the caller. Thread-safe. Never destroy one that has run.
#ifndef FLEETPROF_AGENT_SOURCES_CPYTHON_GIL_RUNNER_H_
#define FLEETPROF_AGENT_SOURCES_CPYTHON_GIL_RUNNER_H_

#include <chrono>
#include <condition_variable>
#include <cstdint>
#include <functional>
#include <mutex>
#include <utility>

#include "agent/sources/cpython/api.h"

namespace fleetprof::agent::cpython {

class GilRunner {
 public:
  enum Outcome : uint8_t {
    kDone,
    kOutOfMemory,  // The job was cut short.
    kWaiting,      // The job will run when the GIL can be had.
    kNoThread,     // None could be started.
    kShutDown,     // The interpreter is exiting, and the job will never run again.
  };

  // `at_shutdown` is called with the GIL from Python's atexit, if the job has ever run.
  GilRunner(const Api& python, ForkGate& fork_gate, std::function<void()> job, std::function<void()> at_shutdown)
      : python_(python), fork_gate_(fork_gate), job_(std::move(job)), at_shutdown_(std::move(at_shutdown)) {}

  // Has the job run from start to end after this call. Calls that come while it waits share one run.
  Outcome Run(std::chrono::milliseconds patience);

  // In the child, which lacks the thread.
  void AfterFork();

 private:
  static void* ThreadMain(void* runner);
  static Object* OnPythonExit(Object* self, Object* const* arguments, ssize_t count);
  static int HoldBackFinalisation(void* runner);
  bool StartThread();
  void Serve();
  void WatchForShutdown();

  const Api& python_;
  ForkGate& fork_gate_;
  const std::function<void()> job_;
  const std::function<void()> at_shutdown_;
  // Guarded by the GIL.
  bool watching_ = false;
  GilRunner* earlier_watcher_ = nullptr;

  std::mutex mutex_;  // Never held while waiting for the GIL.
  std::condition_variable changed_;
  uint64_t requested_ = 0;
  uint64_t done_ = 0;
  bool was_cut_short_ = false;  // The last run of the job.
  bool has_thread_ = false;
  bool entering_ = false;  // The thread has not yet had the GIL.
  bool has_pending_call_ = false;
  bool shut_down_ = false;
};

}  // namespace fleetprof::agent::cpython

#endif  // FLEETPROF_AGENT_SOURCES_CPYTHON_GIL_RUNNER_H_
