// Runs any number of tasks on one thread, each until it waits for a call, a time or a signal.
//
//   Loop loop;
//   for (Process& process : processes) loop.Spawn(Ask(loop, process));
//   loop.Run();
//
// So a process that does not answer costs a few kilobytes, and no thread. Tasks share their data without locks.
//
// A signal is a std::stop_source, which any thread may raise. All else is for the loop's own thread.
#ifndef FLEETPROF_CLIENT_ASYNC_LOOP_H_
#define FLEETPROF_CLIENT_ASYNC_LOOP_H_

#include <chrono>
#include <coroutine>
#include <functional>
#include <map>
#include <memory>
#include <mutex>
#include <optional>
#include <stop_token>
#include <vector>

#include "absl/time/clock.h"
#include "absl/time/time.h"
#include "client/async/task.h"

namespace grpc {
class Alarm;
class CompletionQueue;
}  // namespace grpc

namespace fleetprof::client {

// The tag of an operation on Loop::queue(). Awaiting it gives whether the operation succeeded, and readies it for
// another.
struct Completion {
  bool await_ready() const { return ok.has_value(); }
  void await_suspend(std::coroutine_handle<> task) { awaiter = task; }
  bool await_resume() { return *std::exchange(ok, std::nullopt); }

  std::optional<bool> ok;
  absl::Time time;  // When the loop heard of it.
  std::coroutine_handle<> awaiter;
};

class Loop {
 public:
  Loop();
  Loop(const Loop&) = delete;
  Loop& operator=(const Loop&) = delete;
  ~Loop();

  // Runs a task up to its first wait. Run does the rest.
  void Spawn(Task<> task);

  // Returns when every task has ended.
  void Run();

  // Runs a task, and all others, and returns its value.
  template <typename T>
  T Finish(Task<T> task) {
    std::optional<T> value;
    Spawn(Keep(std::move(task), value));
    Run();
    return *std::move(value);
  }

  // The wall clock as it was when the loop was made, and steady from there.
  absl::Time Now() const { return wall_origin_ + absl::FromChrono(std::chrono::steady_clock::now() - steady_origin_); }

  // Waits for a time or a signal, whichever comes first.
  Task<> Until(absl::Time time, std::stop_token signal = {});
  Task<> Until(std::stop_token signal) { return Until(absl::InfiniteFuture(), std::move(signal)); }

  // Raises a signal at a time. Spawn it, and raise the signal yourself to end it sooner.
  Task<> RaiseAt(absl::Time time, std::stop_source signal) {
    co_await Until(time, signal.get_token());
    signal.request_stop();
  }

  // Does what may block on a thread of its own, and waits for it.
  Task<> OnThread(std::function<void()> work);

  grpc::CompletionQueue* queue() { return queue_.get(); }

 private:
  struct Sleeper;

  template <typename T>
  static Task<> Keep(Task<T> task, std::optional<T>& value) {
    value.emplace(co_await task);
  }

  void Wake(Sleeper& sleeper);
  bool ResumeWoken();
  void AwaitCompletion();

  const absl::Time wall_origin_ = absl::FromChrono(std::chrono::system_clock::now());
  const std::chrono::steady_clock::time_point steady_origin_ = std::chrono::steady_clock::now();
  std::unique_ptr<grpc::CompletionQueue> queue_;
  size_t tasks_ = 0;
  std::multimap<absl::Time, Sleeper*> timers_;

  std::mutex mutex_;  // For the rest.
  std::vector<Sleeper*> woken_;
  std::unique_ptr<grpc::Alarm> bell_;  // Ends the wait on the queue.
  bool waiting_ = false;
  bool ringing_ = false;
};

// Raises one signal when another is raised, for as long as it exists.
class Forward {
 public:
  Forward(const std::stop_token& from, const std::stop_source& to) : callback_(from, Raise{to}) {}

 private:
  struct Raise {
    void operator()() const { source.request_stop(); }
    std::stop_source source;
  };

  std::stop_callback<Raise> callback_;
};

}  // namespace fleetprof::client

#endif  // FLEETPROF_CLIENT_ASYNC_LOOP_H_
