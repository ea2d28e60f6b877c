// Puts processes on one clock, which starts with the first event of any of them.
#ifndef FLEETPROF_TRACE_MODEL_TIMELINE_H_
#define FLEETPROF_TRACE_MODEL_TIMELINE_H_

#include <cstdint>
#include <span>
#include <vector>

#include "absl/status/statusor.h"
#include "trace/model/trace.h"

namespace fleetprof::trace {

class Timeline {
 public:
  // Fails if the processes are more than kMaxTime apart.
  static absl::StatusOr<Timeline> Of(std::span<const Process> processes);

  int64_t origin_unix_ns() const { return origin_; }
  int64_t duration() const { return duration_; }

  // Turns one of a process's times into one of the timeline's.
  int64_t At(size_t process, int64_t time) const { return time + shifts_[process]; }

 private:
  int64_t origin_ = 0;
  int64_t duration_ = 0;
  std::vector<int64_t> shifts_;
};

}  // namespace fleetprof::trace

#endif  // FLEETPROF_TRACE_MODEL_TIMELINE_H_
