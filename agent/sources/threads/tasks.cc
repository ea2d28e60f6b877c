#include "agent/sources/threads/tasks.h"

#include <dirent.h>
#include <fcntl.h>
#include <linux/futex.h>
#include <pthread.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <sys/uio.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <cstdlib>
#include <ctime>
#include <string>

#include "absl/strings/str_cat.h"
#include "local/registry.h"

namespace fleetprof::agent::threads {
namespace {

using trace::Wait;

constexpr char kTasks[] = "/proc/self/task";

struct SystemCall {
  long number = -1;
  std::array<uint64_t, 3> arguments{};
};

// Through the kernel, so that a bad address is no fault.
template <typename T>
std::optional<T> Peek(uintptr_t address) {
  T value{};
  const iovec to{&value, sizeof value};
  const iovec from{reinterpret_cast<void*>(address), sizeof value};
  if (process_vm_readv(getpid(), &to, 1, &from, 1, 0) != static_cast<ssize_t>(sizeof value)) return std::nullopt;
  return value;
}

std::optional<int64_t> ReadClock(clockid_t clock) {
  timespec time{};
  if (clock_gettime(clock, &time) != 0) return std::nullopt;
  return time.tv_sec * int64_t{1'000'000'000} + time.tv_nsec;
}

// "NUMBER ARGUMENT...", or "running". A process that has changed its user may not read the file.
SystemCall ReadSystemCall(const std::string& folder) {
  const std::string text = local::ReadSmallFile(folder + "/syscall");
  char* rest = nullptr;
  SystemCall call{std::strtol(text.c_str(), &rest, 10)};
  if (rest == text.c_str()) return {};
  for (uint64_t& argument : call.arguments) argument = std::strtoull(rest, &rest, 16);
  return call;
}

// glibc waits for a mutex while its first word is 2, and keeps its owner in the third. Other users of futexes may wait
// for a 2 as well, but hardly with a live thread's id in that place.
pid_t MutexHolder(const SystemCall& call) {
  if (call.arguments[1] != FUTEX_WAIT_PRIVATE || call.arguments[2] != 2) return 0;
  const pid_t owner = Peek<pid_t>(call.arguments[0] + 2 * sizeof(int)).value_or(0);
  return owner > 0 && access(absl::StrCat(kTasks, "/", owner).c_str(), F_OK) == 0 ? owner : 0;
}

Wait WaitOf(const SystemCall& call) {
  switch (call.number) {
    case -1:
      return Wait::kUnknown;
    case SYS_futex:
      return Wait::kFutex;
    case SYS_select:
    case SYS_pselect6:
      // Python before 3.11 sleeps by selecting nothing.
      return call.arguments[0] == 0 ? Wait::kSleep : Wait::kPoll;
    case SYS_poll:
    case SYS_ppoll:
    case SYS_epoll_wait:
    case SYS_epoll_pwait:
    case 426:  // io_uring_enter and epoll_pwait2, which the oldest headers lack.
    case 441:
      return Wait::kPoll;
    case SYS_nanosleep:
    case SYS_clock_nanosleep:
      return Wait::kSleep;
    case SYS_accept:
    case SYS_accept4:
      return Wait::kAccept;
    case SYS_read:
    case SYS_readv:
    case SYS_recvfrom:
    case SYS_recvmsg:
      return call.arguments[0] == STDIN_FILENO ? Wait::kStdin : Wait::kRead;
    case SYS_write:
    case SYS_writev:
    case SYS_sendto:
    case SYS_sendmsg:
      return Wait::kWrite;
    case SYS_connect:
      return Wait::kConnect;
    case SYS_flock:
    case SYS_fcntl:
      return Wait::kFileLock;
    case SYS_wait4:
    case SYS_waitid:
      return Wait::kChild;
    case SYS_pause:
    case SYS_rt_sigtimedwait:
    case SYS_rt_sigsuspend:
      return Wait::kSignal;
    case SYS_ioctl:
      return Wait::kDevice;
    default:
      return Wait::kOtherCall;
  }
}

// Where glibc keeps the id in a thread's control block, found in the caller's own.
std::optional<size_t> OffsetOfThreadId() {
  using Words = std::array<pid_t, 256>;
  const std::optional<Words> block = Peek<Words>(pthread_self());
  if (!block) return std::nullopt;
  const auto* const found = std::ranges::find(*block, static_cast<pid_t>(syscall(SYS_gettid)));
  if (found == block->end()) return std::nullopt;
  return static_cast<size_t>(found - block->begin()) * sizeof(pid_t);
}

}  // namespace

std::vector<pid_t> ListThreads() {
  std::vector<pid_t> threads;
  DIR* const listing = opendir(kTasks);
  if (listing == nullptr) return threads;
  while (const dirent* entry = readdir(listing)) {
    if (entry->d_name[0] != '.') threads.push_back(static_cast<pid_t>(std::strtol(entry->d_name, nullptr, 10)));
  }
  closedir(listing);
  std::ranges::sort(threads);
  return threads;
}

size_t CountThreads() {
  struct stat folder{};
  return stat(kTasks, &folder) == 0 && folder.st_nlink > 2 ? folder.st_nlink - 2 : 0;
}

int64_t ProcessCpuNanos() { return ReadClock(CLOCK_PROCESS_CPUTIME_ID).value_or(0); }

std::optional<int64_t> ThreadCpuNanos(pid_t thread) {
  // The kernel's number for the scheduler's clock of one thread, as pthread_getcpuclockid makes it.
  return ReadClock(static_cast<clockid_t>(~static_cast<uint32_t>(thread) << 3 | 6));
}

std::optional<trace::ThreadState> ReadThread(pid_t thread) {
  const std::string folder = absl::StrCat(kTasks, "/", thread);
  // "ID (NAME) STATE ...", where the name may hold anything.
  const std::string stat = local::ReadSmallFile(folder + "/stat");
  const size_t open = stat.find('(');
  const size_t close = stat.rfind(") ");
  if (close == std::string::npos || open > close) return std::nullopt;
  const char letter = stat[close + 2];
  if (letter == 'Z' || letter == 'X') return std::nullopt;
  trace::ThreadState state{.id = thread, .name = stat.substr(open + 1, close - open - 1)};
  if (letter == 'R' || letter == 'D') {
    state.wait = letter == 'R' ? Wait::kNone : Wait::kDisk;
    return state;
  }
  const SystemCall call = ReadSystemCall(folder);
  state.holder = call.number == SYS_futex ? MutexHolder(call) : 0;
  state.wait = state.holder != 0 ? Wait::kMutex : WaitOf(call);
  return state;
}

pid_t ThreadIdOf(uintptr_t pthread) {
  const std::optional<size_t> offset = OffsetOfThreadId();
  return offset ? Peek<pid_t>(pthread + *offset).value_or(0) : 0;
}

}  // namespace fleetprof::agent::threads
