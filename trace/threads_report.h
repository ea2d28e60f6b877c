// What the source `threads` found: each thread's state, CPU time and Python stack, and the cgroup's throttling.
//
// These are no events. They travel beside the report in the trace, so a full buffer does not lose them, and they do not
// make an empty trace count as one that holds something.
#ifndef FLEETPROF_TRACE_THREADS_REPORT_H_
#define FLEETPROF_TRACE_THREADS_REPORT_H_

#include <algorithm>
#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "trace/report.h"

namespace fleetprof::trace {

// What a thread that is not running waits for, as far as its system call tells.
enum class Wait : uint8_t {
  kUnknown,
  kNone,  // It runs, or waits for a processor.
  kDisk,  // In the kernel, where no signal reaches it: for a disk, a file server or a driver.
  kMutex,
  kFutex,  // Any other lock, a condition, a queue, or another thread's end.
  kPoll,
  kSleep,
  kAccept,
  kRead,
  kStdin,
  kWrite,
  kConnect,
  kFileLock,
  kChild,
  kSignal,
  kDevice,
  kOtherCall,
};

struct PythonFrame {
  std::string function;
  std::string file;
  int64_t line = 0;

  auto operator<=>(const PythonFrame&) const = default;
};

struct PythonStack {
  std::vector<PythonFrame> frames;  // The innermost first. A long stack keeps its two ends.
  uint64_t left_out = 0;
  // The innermost function names a method such as `get`. A queue that is written in C leaves no other sign.
  bool may_fetch = false;

  auto operator<=>(const PythonStack&) const = default;
};

struct ThreadState {
  int64_t id = 0;
  std::string name;  // Python's, or else the kernel's.
  Wait wait = Wait::kUnknown;
  int64_t holder = 0;  // The thread that has the mutex.
  int64_t cpu_ns = 0;  // Since ThreadsReport::since_unix_ns.
  int64_t total_cpu_ns = 0;
  int64_t still_ns = 0;           // It has not run for at least this long.
  std::optional<uint32_t> stack;  // In ThreadsLook::stacks.
};

// Of the cgroup with the smallest CPU quota.
struct Throttling {
  double cores = 0;
  int64_t periods = 0;
  int64_t throttled_periods = 0;
  int64_t throttled_ns = 0;
};

// The application's threads at one moment. Times of CPU and of throttling count from ThreadsReport::since_unix_ns.
struct ThreadsLook {
  int64_t unix_ns = 0;
  int64_t after_stop_ns = 0;   // From the end of the trace. Negative within it.
  int64_t process_cpu_ns = 0;  // With the threads that have ended, and the agent's.
  std::optional<Throttling> throttling;
  std::vector<ThreadState> threads;
  uint64_t threads_left_out = 0;  // Those that ran least lately, of very many.
  std::vector<PythonStack> stacks;
  uint64_t stacks_left_out = 0;  // Known only in the agent, which turns it into a warning.
  bool gil_is_held = false;      // Some thread kept it, so there are no stacks.

  const PythonStack* StackOf(const ThreadState& thread) const {
    return thread.stack ? &stacks[*thread.stack] : nullptr;
  }
};

struct ThreadsReport {
  int64_t since_unix_ns = 0;       // Near the start of the trace.
  std::vector<ThreadsLook> looks;  // In order of time. The last is at or after the trace's end.
};

// Begins each warning of a report that says that a thread may hang.
inline constexpr std::string_view kHangWarning = "A thread may hang: ";

// Whether a trace is worth having even if it holds no event.
inline bool MayHang(const CaptureReport& report) {
  return std::ranges::any_of(report.warnings, [](const std::string& text) { return text.starts_with(kHangWarning); });
}

}  // namespace fleetprof::trace

#endif  // FLEETPROF_TRACE_THREADS_REPORT_H_
