// What the exercise does on a device, and so what its trace must hold: it clears a word, uploads a number to it, adds 1
// in each of several kernels, some of them in a graph, and downloads it.
#ifndef FLEETPROF_CLI_DEVICE_CHECK_KNOWN_WORK_H_
#define FLEETPROF_CLI_DEVICE_CHECK_KNOWN_WORK_H_

#include <cstdint>

namespace fleetprof::cli::known_work {

inline constexpr char kKernel[] = "fleetprof_add_one";
inline constexpr char kScope[] = "known work";
inline constexpr uint32_t kUploaded = 100;
inline constexpr uint32_t kSingleLaunches = 10;
inline constexpr uint32_t kGraphNodes = 3;
inline constexpr uint32_t kGraphLaunches = 2;
inline constexpr uint32_t kKernels = kSingleLaunches + kGraphNodes * kGraphLaunches;

// Each is saved to the logdir of its number, from 1. Some faults show only from the second on.
inline constexpr int kCaptures = 2;

}  // namespace fleetprof::cli::known_work

#endif  // FLEETPROF_CLI_DEVICE_CHECK_KNOWN_WORK_H_
