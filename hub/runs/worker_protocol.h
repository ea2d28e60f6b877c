// What the hub and its worker say to each other.
//
//   index TIMELINE DIGEST PART...
//   export OUT PART... + PART... + ...
#ifndef FLEETPROF_HUB_RUNS_WORKER_PROTOCOL_H_
#define FLEETPROF_HUB_RUNS_WORKER_PROTOCOL_H_

#include <string_view>

namespace fleetprof::hub {

inline constexpr std::string_view kIndexTask = "index";
inline constexpr std::string_view kExportTask = "export";
inline constexpr std::string_view kNextTrace = "+";  // Paths are absolute, so none is like it.

// A line is one of these, and then text with C's escapes.
enum class Reply : char {
  kProgress = 'P',
  kTimeline = 'T',
  kWarning = 'W',
  kStatus = 'S',  // The code, a space and the message. It comes last.
};

}  // namespace fleetprof::hub

#endif  // FLEETPROF_HUB_RUNS_WORKER_PROTOCOL_H_
