// A process's steps, and the step to which each event belongs.
#ifndef FLEETPROF_TRACE_ANALYSIS_STEPS_H_
#define FLEETPROF_TRACE_ANALYSIS_STEPS_H_

#include <cstdint>
#include <optional>
#include <string_view>
#include <vector>

#include "absl/container/flat_hash_map.h"
#include "trace/analysis/intervals.h"
#include "trace/model/trace.h"

namespace fleetprof::trace {

struct Step {
  int64_t end() const { return start + duration; }

  int64_t start = 0;
  int64_t duration = 0;
  EventRef event;
};

// Counts only steps that are finished and lie in no other step of their thread. The process must outlive it.
class Steps {
 public:
  Steps(const Symbols& symbols, const Process& process);

  // In order of start. Steps of different threads may overlap.
  const std::vector<Step>& all() const { return steps_; }
  size_t size() const { return steps_.size(); }
  bool empty() const { return steps_.empty(); }

  // "ProfilerStep" for "ProfilerStep#7".
  std::string_view NameOf(const Step& step) const;
  std::optional<int64_t> NumberOf(const Step& step) const;

  // The index of the step in which an event began, or for device work the step in which it was launched. A thread that
  // has steps of its own belongs only to those.
  std::optional<uint32_t> Find(const Track& track, uint32_t index) const;

  IntervalSet Time() const;

 private:
  const Symbols& symbols_;
  const Process& process_;
  std::vector<Step> steps_;
  absl::flat_hash_map<const Track*, std::vector<uint32_t>> of_track_;
};

}  // namespace fleetprof::trace

#endif  // FLEETPROF_TRACE_ANALYSIS_STEPS_H_
