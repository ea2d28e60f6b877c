// Says where one process's time went.
//
//   for (const Finding& finding : Summarize(trace.symbols, process).findings) Show(finding.text, finding.evidence);
//
// A summary owns its text, and so outlives its trace. Times are nanoseconds, and instants count from the first event.
#ifndef FLEETPROF_TRACE_ANALYSIS_SUMMARY_H_
#define FLEETPROF_TRACE_ANALYSIS_SUMMARY_H_

#include <cstdint>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "trace/analysis/device_time.h"
#include "trace/analysis/statistics.h"
#include "trace/model/trace.h"

namespace fleetprof::trace {

struct TimeRange {
  int64_t start = 0;
  int64_t duration = 0;
};

struct Finding {
  std::string id;  // For programs, such as "device_idle".
  std::string text;
  std::string evidence;
  std::optional<TimeRange> where;  // The clearest case on the timeline.
  std::string subject;             // Without one: the name of the events that it is about, if there is such a name.
  double weight = 0;               // About the share of the time that is at stake.
};

// The steps that have one name.
struct StepTimes {
  std::string name;
  Distribution time;
  TimeRange slowest;
  std::optional<int64_t> slowest_number;
  // What took the most longer in the slowest step than in a median one, and by how much. Only if it stands out.
  std::optional<NamedTime> slowest_cause;
};

struct KernelTime {
  std::string name;
  Kind kind = Kind::kKernel;
  uint64_t calls = 0;
  int64_t total = 0, min = 0, max = 0;
  std::vector<NamedTime> launched_by;  // The operator with the most time first.
};

struct HostTime {
  std::string name;
  Kind kind = Kind::kScope;
  bool async = false;  // Ran beside the threads, so its time is not part of theirs.
  uint64_t calls = 0;
  int64_t self = 0;
  int64_t total = 0;   // With its children. A call inside another of the same name counts once.
  int64_t device = 0;  // Of the work that it launched itself.
  TimeRange longest;
};

struct ThreadTime {
  std::string name;
  uint64_t events = 0;
  int64_t busy = 0;  // Inside any range.
};

// Where a process stands, in words that are the same for peers that stand in the same place.
struct Whereabouts {
  bool is_stuck = false;
  std::string place;

  auto operator<=>(const Whereabouts&) const = default;
};

struct ThreadStates;  // See thread_states.h.

struct Summary {
  std::string name;
  std::string file;
  std::string format;
  Identity identity;
  int64_t start_unix_ns = 0;
  int64_t duration = 0;
  uint64_t events = 0;

  std::vector<Finding> findings;  // The weightiest first.
  std::string steps_inferred_from;
  std::vector<StepTimes> steps;
  std::vector<DeviceTime> devices;
  // Each list has the most time first.
  std::vector<KernelTime> kernels;
  std::vector<HostTime> host;
  std::vector<ThreadTime> threads;
  int64_t device_work = 0;  // The sum over all kernels and copies.
  int64_t host_work = 0;    // The sum over all threads.
  // On any thread, within steps if there are any.
  int64_t measured_time = 0;
  int64_t in_collectives = 0;
  int64_t in_operators = 0;    // Or in collectives.
  Distribution operator_time;  // Of the outermost.

  // Both are empty unless the source `threads` ran.
  std::shared_ptr<const ThreadStates> thread_states;
  std::optional<Whereabouts> whereabouts;

  std::optional<CaptureReport> report;
  std::vector<std::string> losses;
};

// Keeps the `top` kernels, host ranges and threads, or all if it is 0.
Summary Summarize(const Symbols& symbols, const Process& process, size_t top = 0);

}  // namespace fleetprof::trace

#endif  // FLEETPROF_TRACE_ANALYSIS_SUMMARY_H_
