// What `diff` and `stragglers` need of a process, in a size that grows with its names and not with its events.
//
// A run of any size is compared by reading one file at a time and keeping only its profiles.
#ifndef FLEETPROF_TRACE_ANALYSIS_PROFILE_H_
#define FLEETPROF_TRACE_ANALYSIS_PROFILE_H_

#include <cstdint>
#include <string>
#include <tuple>
#include <vector>

#include "trace/model/trace.h"

namespace fleetprof::trace {

// The self time of all events that have one name, kind and shape.
struct Cost {
  auto key() const { return std::tie(name, kind, shape); }

  std::string name;
  Kind kind = Kind::kScope;
  std::string shape;
  bool async = false;
  uint64_t calls = 0;
  int64_t self = 0;
  uint64_t calls_in_steps = 0;
  // Self time, less the time in which the process may only have been waiting for a collective.
  int64_t own = 0;
  int64_t own_among_steps = 0;  // From the first step's start to the last one's end.
  std::vector<float> by_batch;  // Self time for each step of a batch. Empty if it is in no step.
  std::vector<float> sample;    // Self times of up to kSampledCalls calls, drawn evenly.
};

// One rank's part in a collective.
struct CollectiveCall {
  int64_t end = 0;
  int64_t time = 0;  // Its duration, less what overlaps an earlier call.
};

struct CollectiveSeries {
  std::string name;
  std::vector<CollectiveCall> calls;  // In order of start.
};

struct Profile {
  static constexpr size_t kMaxBatches = 64;
  static constexpr size_t kSampledCalls = 255;

  std::string name;
  std::string file;
  Identity identity;
  int64_t epoch_unix_ns = 0;
  int64_t duration = 0;
  int64_t untraced = 0;  // In no range and no collective.
  int64_t untraced_among_steps = 0;
  std::vector<int64_t> step_starts;
  std::vector<int64_t> step_times;
  // Steps are grouped into batches of neighbours. Neighbours are alike, so only batches vary independently.
  std::vector<double> step_time_by_batch;
  std::vector<Cost> costs;  // In order of key.
  // The device's if it has any, since the host then only queues them. In order of name.
  std::vector<CollectiveSeries> collectives;
  bool has_unseen_collectives = false;  // The host queued some for a device whose work was not recorded.
};

// Without `by_shape`, it is as if the trace had been read without shapes.
Profile MakeProfile(const Symbols& symbols, const Process& process, bool by_shape = true);

}  // namespace fleetprof::trace

#endif  // FLEETPROF_TRACE_ANALYSIS_PROFILE_H_
