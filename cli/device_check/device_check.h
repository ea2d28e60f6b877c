// Proves a device's source on a real card: runs known work under a capture, and judges the trace.
#ifndef FLEETPROF_CLI_DEVICE_CHECK_DEVICE_CHECK_H_
#define FLEETPROF_CLI_DEVICE_CHECK_DEVICE_CHECK_H_

#include <cstdint>
#include <filesystem>
#include <string>
#include <vector>

#include "absl/time/time.h"

namespace fleetprof::cli {

// A note is worth knowing, and no fault.
enum class Verdict : uint8_t { kOk, kNote, kFailed };

struct Check {
  Verdict verdict;
  std::string subject;
  std::string detail;
};

// `kind` is "cuda" or "xpu". `scratch` is a folder that this makes and removes.
std::vector<Check> CheckDevice(const std::string& kind, const std::filesystem::path& installation,
                               const std::filesystem::path& scratch, absl::Duration timeout);

}  // namespace fleetprof::cli

#endif  // FLEETPROF_CLI_DEVICE_CHECK_DEVICE_CHECK_H_
