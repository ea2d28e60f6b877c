// Says who is stuck where, from what the source `threads` found and the ranges that were open then.
//
//   if (const auto states = JudgeThreads(symbols, process)) Show(FindStuckThreads(*states));
#ifndef FLEETPROF_TRACE_ANALYSIS_THREAD_STATES_H_
#define FLEETPROF_TRACE_ANALYSIS_THREAD_STATES_H_

#include <memory>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "trace/analysis/summary.h"
#include "trace/thread_verdict.h"

namespace fleetprof::trace {

// Threads that do the same thing in the same place.
struct ThreadGroup {
  ThreadVerdict verdict = ThreadVerdict::kIdle;
  std::vector<ThreadState> threads;  // The first is the main thread, if that is among them.
  std::string wait;                  // As in a sentence: "waiting to read".
  std::string place;                 // "in load (data.py:7)", or "inside aten::mm", or empty.
  std::string range;                 // The innermost that the first thread has long been inside, or empty.
  std::optional<TimeRange> where;    // That range.
  PythonStack stack;                 // With no frames if there is none.
  int64_t cpu = 0;                   // Of all together.
  int64_t unmoved = 0;               // Each has not run, or if it is stuck has done no work, for at least this long.
  int64_t silent = 0;                // The first has run no operator for this long. 0 if that is unknown.
};

struct ThreadStates {
  int64_t unix_ns = 0;    // Of the look that this describes.
  int64_t after_end = 0;  // From the end of the capture to then. Negative for a look that a trigger took.
  int64_t span = 0;       // Over which CPU time and throttling were measured.
  int64_t process_cpu = 0;
  int64_t main_thread = 0;
  std::optional<Throttling> throttling;
  bool gil_is_held = false;
  bool is_quiet = false;  // No event began or ended in the last kStuckNs.
  uint64_t threads_left_out = 0;
  std::vector<ThreadGroup> groups;  // In the order of ThreadVerdict.
};

// Null if the trace lacks the source.
std::shared_ptr<const ThreadStates> JudgeThreads(const Symbols& symbols, const Process& process);

std::vector<Finding> FindStuckThreads(const ThreadStates& states);

// Of the thread that tells the most: the first that is stuck, or else the main one.
Whereabouts WhereaboutsOf(const ThreadStates& states);

struct Peer {
  std::string_view name;
  bool has_rank = false;
  const std::optional<Whereabouts>* whereabouts = nullptr;
};

struct PeerFinding {
  Finding finding;
  size_t peer = 0;  // The one to look at first.
};

// Names the place in which most are stuck, and those that are elsewhere, for whom the rest probably wait. Only ranks
// are compared, if there are any. Empty unless one is stuck.
std::optional<PeerFinding> FindStuckPeers(std::span<const Peer> peers);

}  // namespace fleetprof::trace

#endif  // FLEETPROF_TRACE_ANALYSIS_THREAD_STATES_H_
