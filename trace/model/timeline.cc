#include "trace/model/timeline.h"

#include <algorithm>
#include <optional>

#include "absl/numeric/int128.h"
#include "trace/model/process_builder.h"

namespace fleetprof::trace {

absl::StatusOr<Timeline> Timeline::Of(std::span<const Process> processes) {
  absl::int128 first = absl::Int128Max(), last = absl::Int128Min();
  for (const Process& process : processes) {
    for (const Track& track : process.tracks) {
      int64_t end = track.start[0];
      for (uint32_t i = 0; i < track.size(); ++i) end = std::max(end, track.end(i));
      first = std::min(first, absl::int128(process.epoch_unix_ns) + track.start[0]);
      last = std::max(last, absl::int128(process.epoch_unix_ns) + end);
    }
  }
  if (first > last) first = last = processes.empty() ? 0 : processes.front().epoch_unix_ns;
  if (last - first > kMaxTime || last > 2 * kMaxTime)
    return absl::OutOfRangeError("the traces' clocks are more than 126 years apart");
  Timeline timeline;
  timeline.origin_ = static_cast<int64_t>(first);
  timeline.duration_ = static_cast<int64_t>(last - first);
  for (const Process& process : processes) timeline.shifts_.push_back(process.epoch_unix_ns - timeline.origin_);
  return timeline;
}

}  // namespace fleetprof::trace
