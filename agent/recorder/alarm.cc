#include "agent/recorder/alarm.h"

#include <linux/futex.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <cerrno>

namespace fleetprof::agent {

void Alarm::Ring() {
  // With a full ring every event comes here, so it looks before it writes.
  if (has_rung_.load() != 0 || has_rung_.exchange(1) != 0) return;
  const int error = errno;
  syscall(SYS_futex, &has_rung_, FUTEX_WAKE_PRIVATE, 1);
  errno = error;
}

bool Alarm::Wait(std::optional<std::chrono::milliseconds> limit) {
  const timespec time{limit ? limit->count() / 1000 : 0, limit ? limit->count() % 1000 * 1'000'000 : 0};
  syscall(SYS_futex, &has_rung_, FUTEX_WAIT_PRIVATE, 0, limit ? &time : nullptr);
  return has_rung_.load() != 0;
}

}  // namespace fleetprof::agent
