#include "client/async/loop.h"

#include <system_error>
#include <thread>
#include <utility>

#include "grpcpp/alarm.h"
#include "grpcpp/completion_queue.h"

namespace fleetprof::client {
namespace {

// A coroutine that nobody awaits. It begins at once, and frees itself.
struct Detached {
  struct promise_type {
    Detached get_return_object() { return {}; }
    std::suspend_never initial_suspend() { return {}; }
    std::suspend_never final_suspend() noexcept { return {}; }
    void return_void() {}
    void unhandled_exception() { std::terminate(); }
  };
};

Detached RunCounted(Task<> task, size_t& count) {
  ++count;
  co_await task;
  --count;
}

}  // namespace

struct Loop::Sleeper : std::suspend_always {
  void await_suspend(std::coroutine_handle<> sleeping) { task = sleeping; }

  std::coroutine_handle<> task;
  bool has_timer = false;
  bool woken = false;  // Guarded by mutex_.
};

Loop::Loop() : queue_(std::make_unique<grpc::CompletionQueue>()), bell_(std::make_unique<grpc::Alarm>()) {}

Loop::~Loop() {
  queue_->Shutdown();
  void* tag = nullptr;
  for (bool ok = false; queue_->Next(&tag, &ok);) {
  }
}

void Loop::Spawn(Task<> task) { RunCounted(std::move(task), tasks_); }

Task<> Loop::Until(absl::Time time, std::stop_token signal) {
  if (signal.stop_requested() || time <= Now()) co_return;
  Sleeper sleeper{.has_timer = true};
  const auto timer = timers_.emplace(time, &sleeper);
  // Only this thread resumes tasks, so a signal that comes before the task has paused is not lost.
  const std::stop_callback on_signal(signal, [&] { Wake(sleeper); });
  co_await sleeper;
  if (sleeper.has_timer) timers_.erase(timer);
}

Task<> Loop::OnThread(std::function<void()> work) {
  const std::stop_source done;
  std::jthread thread;
  try {
    thread = std::jthread([&] {
      work();
      done.request_stop();
    });
  } catch (const std::system_error&) {
    work();  // A container's limit on threads only makes the work slower.
    co_return;
  }
  co_await Until(done.get_token());
}

void Loop::Wake(Sleeper& sleeper) {
  const std::lock_guard lock(mutex_);
  if (std::exchange(sleeper.woken, true)) return;
  woken_.push_back(&sleeper);
  if (waiting_ && !std::exchange(ringing_, true)) bell_->Set(queue(), gpr_inf_past(GPR_CLOCK_MONOTONIC), bell_.get());
}

bool Loop::ResumeWoken() {
  for (const absl::Time now = Now(); !timers_.empty() && timers_.begin()->first <= now;) {
    Sleeper& sleeper = *timers_.extract(timers_.begin()).mapped();
    sleeper.has_timer = false;
    Wake(sleeper);
  }
  std::unique_lock lock(mutex_);
  const std::vector<Sleeper*> woken = std::exchange(woken_, {});
  waiting_ = woken.empty();
  lock.unlock();
  for (const Sleeper* sleeper : woken) sleeper->task.resume();
  return !woken.empty();
}

void Loop::AwaitCompletion() {
  const absl::Duration wait = timers_.empty() ? absl::InfiniteDuration() : timers_.begin()->first - Now();
  const gpr_timespec deadline =
      gpr_time_add(gpr_now(GPR_CLOCK_MONOTONIC),
                   gpr_time_from_nanos(absl::ToInt64Nanoseconds(std::min(wait, absl::Hours(1))), GPR_TIMESPAN));
  void* tag = nullptr;
  bool ok = false;
  const bool completed = queue_->AsyncNext(&tag, &ok, deadline) == grpc::CompletionQueue::GOT_EVENT;
  const absl::Time now = Now();
  std::unique_lock lock(mutex_);
  waiting_ = false;
  if (completed && tag == bell_.get()) ringing_ = false;
  lock.unlock();
  if (!completed || tag == bell_.get()) return;
  Completion& completion = *static_cast<Completion*>(tag);
  completion.ok = ok;
  completion.time = now;
  if (completion.awaiter) std::exchange(completion.awaiter, nullptr).resume();
}

void Loop::Run() {
  while (tasks_ > 0) {
    if (!ResumeWoken()) AwaitCompletion();
  }
}

}  // namespace fleetprof::client
