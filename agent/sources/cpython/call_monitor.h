// Tells sources about the calls of Python functions, through one hook that they share.
//
//   absl::Status status = monitor.Listen(CallMonitor::kEveryCall, listener);   // from Source::Attach
//   monitor.StopListening(CallMonitor::kEveryCall);                            // from Source::Detach
//
// Only the main interpreter is covered. Thread-safe, and never destroyed once it has been listened to.
#ifndef FLEETPROF_AGENT_SOURCES_CPYTHON_CALL_MONITOR_H_
#define FLEETPROF_AGENT_SOURCES_CPYTHON_CALL_MONITOR_H_

#include <array>
#include <memory>
#include <mutex>
#include <optional>

#include "absl/status/status.h"
#include "agent/sources/cpython/api.h"
#include "agent/sources/cpython/call_hook.h"
#include "agent/sources/cpython/gil_runner.h"
#include "agent/sources/source.h"

namespace fleetprof::agent::cpython {

// All its methods are called with the GIL. It may be told that a call leaves which it never saw enter. If
// kOneFunction's runs out of memory in OnEnter, the next Listen says so. kEveryCall's must catch that itself.
class CallListener : public CallSink {
 public:
  // Precedes the first call that is reported. UNAVAILABLE means "ask again".
  virtual absl::Status Start(const Api& python) = 0;
  virtual void Stop() {}

  // For kOneFunction: that function's code, which must stay alive for good.
  virtual Object* code() const { return nullptr; }
};

class CallMonitor final : private CallSink {
 public:
  // Each has one listener. Before Python 3.12, kOneFunction hears nothing unless kEveryCall is listened to as well.
  enum Channel : uint8_t { kEveryCall, kOneFunction };

  explicit CallMonitor(ForkGate& fork_gate) : fork_gate_(fork_gate) {}

  // Calls nothing in Python.
  Availability Probe();

  // Returns as Source::Attach does, and is as cheap to repeat. Waits a short while for the GIL.
  absl::Status Listen(Channel channel, CallListener& listener);
  void StopListening(Channel channel);

  // Whether kOneFunction hears nothing for the reason above.
  bool OneFunctionIsDeaf();

  // Whether a thread has been left out because it has another profiler, since kEveryCall was first listened to.
  bool SkippedThreads();

  void AfterFork();

 private:
  struct Request {
    CallListener* listener = nullptr;
    std::optional<absl::Status> result;  // Empty until the interpreter has been visited.
  };

  absl::Status FindPython();
  void Apply(bool shutting_down);
  void OnEnter(Object* code) override;
  void OnLeave(Object* code) override;

  ForkGate& fork_gate_;

  std::mutex mutex_;  // Never held while waiting for the GIL.
  std::array<Request, 2> requests_;
  absl::Status unusable_;
  bool skipped_threads_ = false;
  // These two are set once.
  std::unique_ptr<const Api> python_;
  std::unique_ptr<GilRunner> runner_;

  // Guarded by the GIL.
  std::unique_ptr<CallHook> hook_;
  std::array<CallListener*, 2> started_{};
  Object* code_ = nullptr;
};

}  // namespace fleetprof::agent::cpython

#endif  // FLEETPROF_AGENT_SOURCES_CPYTHON_CALL_MONITOR_H_
