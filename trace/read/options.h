// What to keep of a file, and the limits that every reader shares.
#ifndef FLEETPROF_TRACE_READ_OPTIONS_H_
#define FLEETPROF_TRACE_READ_OPTIONS_H_

#include <cstdint>
#include <functional>
#include <string_view>

#include "absl/status/status.h"

namespace fleetprof::trace {

// Of one event, name or header field.
inline constexpr size_t kMaxItemBytes = size_t{256} << 20;
// Of arrays and objects in JSON.
inline constexpr int kMaxNesting = 512;
// Of threads and streams in one file.
inline constexpr size_t kMaxTracks = size_t{1} << 20;

// As many events as fit in the machine's memory, or in the control group's, and at most 4 billion.
uint64_t DefaultMaxEvents();

struct ReadOptions {
  bool args = false;    // Keeps every event's arguments, and the flows.
  bool shapes = false;  // Fills in Label::shape.
  uint64_t max_events = DefaultMaxEvents();
  // Called now and then with the share of a file that has been read.
  std::function<void(std::string_view file, double share)> progress;
};

absl::Status TooManyEvents(const ReadOptions& options);
absl::Status TooManyTracks();
absl::Status ItemTooLarge();

}  // namespace fleetprof::trace

#endif  // FLEETPROF_TRACE_READ_OPTIONS_H_
