// The names that we add to Chrome's JSON, or take from PyTorch's, spelt once for the reader and the writer.
#ifndef FLEETPROF_TRACE_MODEL_CHROME_NAMES_H_
#define FLEETPROF_TRACE_MODEL_CHROME_NAMES_H_

#include <string_view>

namespace fleetprof::trace::chrome {

// A metadata event that ties a pid to one process of a merged run. Its arguments are "version", "process" (a number
// that the process's pids share), "report", "warnings" and the identity's fields; or, for a device's
// pid, "process", "device", "name" and "vendor".
inline constexpr std::string_view kProcessMetadata = "fleetprof_process";
inline constexpr int kVersion = 1;

// A metadata event that gives a tid's "kind", and the thread's or the stream's own "id".
inline constexpr std::string_view kTrackMetadata = "fleetprof_track";

// The category of PyTorch's arrows from a launch to its work, which the correlation ids repeat.
inline constexpr std::string_view kLaunchFlow = "ac2g";

// PyTorch's arguments.
inline constexpr std::string_view kCorrelation = "correlation";
inline constexpr std::string_view kDevice = "device";
inline constexpr std::string_view kStream = "stream";
inline constexpr std::string_view kInputShapes = "Input Dims";
inline constexpr std::string_view kGrid = "grid";
inline constexpr std::string_view kBlock = "block";
inline constexpr std::string_view kRegisters = "registers per thread";
inline constexpr std::string_view kSharedMemory = "shared memory";
inline constexpr std::string_view kOccupancy = "est. achieved occupancy %";
inline constexpr std::string_view kBytes = "bytes";

}  // namespace fleetprof::trace::chrome

#endif  // FLEETPROF_TRACE_MODEL_CHROME_NAMES_H_
