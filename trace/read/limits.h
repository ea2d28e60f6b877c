// Limits that keep a small file from taking much memory or time. No profiler's output comes near them.

#ifndef FLEETPROF_TRACE_READ_LIMITS_H_
#define FLEETPROF_TRACE_READ_LIMITS_H_

#include <cstddef>
#include <cstdint>
#include <string_view>

#include "absl/status/status.h"
#include "absl/strings/str_cat.h"
#include "trace/model/wording.h"

namespace fleetprof::trace {

// What ReadOptions::max_events reckons with.
inline constexpr uint64_t kBytesPerEvent = 48;
// Of one event's arguments, of warnings, and of devices. An entry takes far more memory than it does of the file.
inline constexpr size_t kMaxListed = 100'000;
// Of a name that every process, track or counter of the file may get a copy of.
inline constexpr size_t kMaxTitleBytes = 4096;
// Packed data may grow to this much, and beyond it by a factor that gzip cannot reach.
inline constexpr uint64_t kFreelyUnpackedBytes = uint64_t{512} << 20;
inline constexpr uint64_t kMaxExpansion = 2000;

inline absl::Status TooManyListed(std::string_view what) {
  return absl::ResourceExhaustedError(absl::StrCat("there are more than ", FormatCount(kMaxListed), " ", what));
}

inline absl::Status TitleTooLong(std::string_view what) {
  return absl::ResourceExhaustedError(absl::StrCat(what, " is longer than ", FormatCount(kMaxTitleBytes), " bytes"));
}

}  // namespace fleetprof::trace

#endif  // FLEETPROF_TRACE_READ_LIMITS_H_
