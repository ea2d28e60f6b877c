// A coroutine that begins when it is awaited, and gives its awaiter a value.
//
//   Task<int> Twice(Loop& loop, int n) { co_await loop.Until(time); co_return 2 * n; }
//   const int four = co_await Twice(loop, 2);
//
// Whatever it takes by reference must live until it ends. That holds for a task which is awaited at once, and needs
// care for one that is spawned. A lambda with captures must never be a task, since they die at its first pause.
#ifndef FLEETPROF_CLIENT_ASYNC_TASK_H_
#define FLEETPROF_CLIENT_ASYNC_TASK_H_

#include <coroutine>
#include <exception>
#include <optional>
#include <utility>

namespace fleetprof::client {

template <typename T>
struct TaskValue {
  void return_value(T returned) { value.emplace(std::move(returned)); }
  T Take() { return *std::move(value); }

  std::optional<T> value;
};

template <>
struct TaskValue<void> {
  void return_void() {}
  void Take() {}
};

template <typename T = void>
class [[nodiscard]] Task {
 public:
  struct promise_type : TaskValue<T> {
    struct ResumeAwaiter : std::suspend_always {
      std::coroutine_handle<> await_suspend(std::coroutine_handle<promise_type> ended) noexcept {
        return ended.promise().awaiter;
      }
    };

    Task get_return_object() { return Task(std::coroutine_handle<promise_type>::from_promise(*this)); }
    std::suspend_always initial_suspend() { return {}; }
    ResumeAwaiter final_suspend() noexcept { return {}; }
    void unhandled_exception() { std::terminate(); }

    std::coroutine_handle<> awaiter;
  };

  Task(Task&& other) noexcept : frame_(std::exchange(other.frame_, nullptr)) {}
  Task& operator=(Task&&) = delete;
  ~Task() {
    if (frame_) frame_.destroy();
  }

  bool await_ready() const { return false; }
  std::coroutine_handle<> await_suspend(std::coroutine_handle<> awaiter) {
    frame_.promise().awaiter = awaiter;
    return frame_;
  }
  T await_resume() { return frame_.promise().Take(); }

 private:
  explicit Task(std::coroutine_handle<promise_type> frame) : frame_(frame) {}

  std::coroutine_handle<promise_type> frame_;
};

}  // namespace fleetprof::client

#endif  // FLEETPROF_CLIENT_ASYNC_TASK_H_
