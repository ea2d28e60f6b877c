// Tells a thread that is stuck from one that waits for work, and says where it is.
//
//   if (Judge(look, thread, {.span_ns = span}) == ThreadVerdict::kStuck) Show(DescribePlace(look, thread));
//
// Most threads of a server sleep most of the time, so a long wait proves nothing by itself. It takes a second sign:
// what the thread waits for, the Python function that it waits in, or a range that it has left open.
#ifndef FLEETPROF_TRACE_THREAD_VERDICT_H_
#define FLEETPROF_TRACE_THREAD_VERDICT_H_

#include <cstdint>
#include <string>
#include <string_view>

#include "trace/threads_report.h"

namespace fleetprof::trace {

// No shorter wait counts as stuck.
inline constexpr int64_t kStuckNs = 500'000'000;

// The most worth a look first.
enum class ThreadVerdict : uint8_t { kStuck, kBusy, kWaiting, kIdle };

std::string_view VerdictName(ThreadVerdict verdict);

// What the rest of the trace tells of a thread.
struct ThreadContext {
  enum Range : uint8_t { kNoRange, kScope, kWork, kCollective };  // Work is a step or an operator.

  int64_t span_ns = 0;     // Over which its CPU time was measured.
  int64_t silent_ns = 0;   // It has run no operator for this long. 0 if operators were not recorded.
  Range range = kNoRange;  // What it has been inside for kStuckNs or more.
};

ThreadVerdict Judge(const ThreadsLook& look, const ThreadState& thread, const ThreadContext& context);

// "forward (model.py:12)".
std::string DescribeFrame(const PythonFrame& frame);

// "in barrier (distributed_c10d.py:90), called from save (train.py:12)", or "" without a stack.
std::string DescribePlace(const ThreadsLook& look, const ThreadState& thread);

// "waiting for a mutex that loader/4711 holds".
std::string DescribeWait(const ThreadsLook& look, const ThreadState& thread);

// "loader/4711".
std::string DescribeThread(const ThreadState& thread);

}  // namespace fleetprof::trace

#endif  // FLEETPROF_TRACE_THREAD_VERDICT_H_
