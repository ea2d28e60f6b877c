#include "cli/interrupt.h"

#include <semaphore.h>

#include <atomic>
#include <cerrno>
#include <chrono>

#include "cli/output.h"

namespace fleetprof::cli {
namespace {

// `timeout` and `sudo` can deliver one request twice: to the process, and to its group.
constexpr std::chrono::milliseconds kEcho(200);

sem_t arrived;
std::atomic<int> last_signal = 0;

void OnSignal(int number) {
  const int saved = errno;
  last_signal = number;
  sem_post(&arrived);
  errno = saved;
}

}  // namespace

Interrupt::Interrupt() {
  sem_init(&arrived, 0, 0);
  watcher_ = std::jthread([this](const std::stop_token& closing) { Watch(closing); });
  struct sigaction action{};
  action.sa_handler = OnSignal;
  action.sa_flags = SA_RESTART;
  sigaction(SIGINT, &action, &old_interrupt_);
  sigaction(SIGTERM, &action, &old_terminate_);
}

Interrupt::~Interrupt() {
  sigaction(SIGINT, &old_interrupt_, nullptr);
  sigaction(SIGTERM, &old_terminate_, nullptr);
  watcher_.request_stop();
  sem_post(&arrived);
}

void Interrupt::Watch(const std::stop_token& closing) {
  std::chrono::steady_clock::time_point first;
  while (true) {
    if (sem_wait(&arrived) != 0) continue;
    if (closing.stop_requested()) return;
    if (!source_.stop_requested()) {
      source_.request_stop();
      Warn("stopping early, and saving whatever is under way. Press Ctrl-C again to quit.");
      first = std::chrono::steady_clock::now();
    } else if (std::chrono::steady_clock::now() - first > kEcho) {
      Warn("quitting. The agents keep what is not saved, for `fleetprof collect` or the next watcher.");
      const int number = last_signal;
      signal(number, SIG_DFL);
      raise(number);
    }
  }
}

}  // namespace fleetprof::cli
