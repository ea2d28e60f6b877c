// Keeps sources attached for as long as some capture wants them.
//
//   std::unique_ptr<SourceRunner::Lease> lease = runner.Acquire(Bit(SourceId::kTorch), options);
//   lease->WaitForFirstTry(std::chrono::seconds(2));
//   ...
//   const SourceOutcome outcome = lease->Outcome(SourceId::kTorch);
//
// Each source has a thread to itself while it is wanted, so one that blocks or fails holds up nothing else.
// Thread-safe.
#ifndef FLEETPROF_AGENT_SESSION_SOURCE_RUNNER_H_
#define FLEETPROF_AGENT_SESSION_SOURCE_RUNNER_H_

#include <sys/types.h>

#include <array>
#include <atomic>
#include <chrono>
#include <condition_variable>
#include <functional>
#include <future>
#include <memory>
#include <mutex>
#include <optional>
#include <string>
#include <vector>

#include "absl/functional/function_ref.h"
#include "agent/session/host.h"
#include "agent/sources/all.h"

namespace fleetprof::agent {

// How a source fared during one lease.
struct SourceOutcome {
  bool answered = false;         // Attach has returned at least once.
  absl::Status status;           // What it returned last.
  int64_t attached_unix_ns = 0;  // When it first succeeded, or 0.
  bool was_missing = false;      // It was unavailable before that.
  bool flush_is_late = false;
  std::vector<std::string> notes;
};

class SourceRunner {
 public:
  class Lease {
   public:
    Lease(const Lease&) = delete;
    Lease& operator=(const Lease&) = delete;
    ~Lease();

    // For now it wants only some of its sources, with these options. A later call may give them back.
    void Narrow(SourceSet sources, SourceOptions options);

    // A source that has failed for it may be detached for another lease's sake. A device's earlier buffers then cannot
    // be decoded, which a ring can bear and a whole run cannot.
    void LetFailuresGo();

    void WaitForFirstTry(std::chrono::nanoseconds limit);
    SourceOutcome Outcome(SourceId source) const;

    // The device sources that have traced during this lease.
    SourceSet AttachedDevices() const;

    // Has each of those return its buffers.
    void Flush(std::chrono::nanoseconds limit);

    // Calls Source::Sample of each of the lease's sources, on this thread.
    void Sample();

   private:
    friend class SourceRunner;
    Lease(SourceRunner& runner, SourceSet sources, SourceOptions options, uint64_t number)
        : runner_(runner), sources_(sources), wanted_(sources), options_(options), number_(number) {}

    SourceRunner& runner_;
    const SourceSet sources_;
    SourceSet wanted_;
    SourceOptions options_;
    bool lets_failures_go_ = false;
    const uint64_t number_;
    std::array<SourceOutcome, kSourceCount> outcomes_;
  };

  // `on_tracer` is told, on the sources' threads, whether any of them holds a device's tracer.
  SourceRunner(Host& host, const Sources& sources, std::function<void(bool)> on_tracer);
  // Every Lease must be gone. Waits for the sources to detach.
  ~SourceRunner();

  std::unique_ptr<Lease> Acquire(SourceSet sources, SourceOptions options);

  // Those whose hooks may be installed. Takes no lock, so a forked child may ask its parent's runner.
  SourceSet attached() const { return attached_.load(); }

  // Has device sources flushed as the process begins to exit.
  void FlushAtExit() { flushes_at_exit_ = true; }

  // In a forked child, takes over the hooks that it inherited. Calls no source for a moment, since most children exec,
  // and Python must first set its own state right.
  void Inherit(SourceSet attached);

 private:
  struct Worker {
    std::future<void> thread;
    bool running = false;
    bool calling = false;      // It is inside a call to its source.
    bool guards_exit = false;  // Its exit handler is registered.
    bool has_traced = false;   // Attach has succeeded since the last Detach.
    uint64_t flushes_wanted = 0;
    uint64_t flushes_done = 0;
  };

  // These need mutex_.
  SourceSet InUse() const;  // Wanted by a lease that has not let them go.
  void EnsureWorker(size_t source);
  // If only the loading of a library can change its answer, returns how many had been loaded by then.
  std::optional<uint64_t> Attach(size_t source, std::unique_lock<std::mutex>& lock);
  void AwaitLibrary(absl::FunctionRef<bool()> is_over, std::unique_lock<std::mutex>& lock);
  void Detach(size_t source, std::unique_lock<std::mutex>& lock);
  void Flush(size_t source, std::unique_lock<std::mutex>& lock);
  void TellOfTracers();
  bool IsTracingDevice(size_t source) const;

  // Returns those of the sources that did not finish in time.
  SourceSet AwaitFlush(SourceSet sources, std::chrono::nanoseconds limit, std::unique_lock<std::mutex>& lock);

  void Tell(size_t source, uint64_t last_lease, const absl::Status& status);

  void Work(size_t source);
  static void OnExit(void* runner);

  Host& host_;
  const Sources& sources_;
  const std::function<void(bool)> on_tracer_;
  const pid_t pid_;
  std::atomic<SourceSet> attached_ = 0;
  std::atomic<bool> flushes_at_exit_ = false;

  mutable std::mutex mutex_;
  std::condition_variable changed_;
  std::vector<Lease*> leases_;
  SourceSet to_detach_ = 0;  // Even if a new lease has come since, which must not inherit the last one's notes.
  uint64_t last_lease_ = 0;
  std::array<Worker, kSourceCount> workers_;
  std::chrono::steady_clock::time_point quiet_until_;
  bool has_lookout_ = false;  // A thread is polling libraries_loaded_, in AwaitLibrary.
  uint64_t libraries_loaded_ = 0;
  bool exiting_ = false;
};

}  // namespace fleetprof::agent

#endif  // FLEETPROF_AGENT_SESSION_SOURCE_RUNNER_H_
