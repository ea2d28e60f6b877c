// Moves an XSpace that another profiler wrote onto a run's time axis, without parsing its events.
#ifndef FLEETPROF_CLIENT_XSPACE_TIMES_H_
#define FLEETPROF_CLIENT_XSPACE_TIMES_H_

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>

namespace fleetprof::client {

// profile_start_time, from which its events count, and profile_stop_time.
struct XSpaceTimes {
  int64_t start_unix_ns = 0;
  int64_t stop_unix_ns = 0;
};

// Empty if it is malformed, or too old to have them.
std::optional<XSpaceTimes> ReadXSpaceTimes(std::string_view xspace);

// Gives it other times, and adds `shift_ns` to every line's. Empty if it is malformed.
std::optional<std::string> MoveXSpace(std::string_view xspace, const XSpaceTimes& times, int64_t shift_ns);

}  // namespace fleetprof::client

#endif  // FLEETPROF_CLIENT_XSPACE_TIMES_H_
