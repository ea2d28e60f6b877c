// A folder on this machine for what can be made again: indexes, exports, and uploads on their way to the logdir.
//
// Hubs may share it, and it may be removed at any time. Thread-safe.
#ifndef FLEETPROF_HUB_RUNS_CACHE_H_
#define FLEETPROF_HUB_RUNS_CACHE_H_

#include <cstdint>
#include <filesystem>
#include <string_view>

#include "absl/status/status.h"

namespace fleetprof::hub {

class Cache {
 public:
  Cache(const std::filesystem::path& folder, uint64_t max_bytes);

  // Makes the folder if need be, and fails unless it is this user's and can be written.
  absl::Status Prepare() const;

  // `key` is a Fingerprint or a RandomName, and `ending` begins with a dot.
  std::filesystem::path PathOf(std::string_view key, std::string_view ending) const;

  // Whether the file is there. If so, it counts as used now.
  static bool Use(const std::filesystem::path& file);

  // Removes what was used longest ago until the rest fits, but nothing that was used in the last hour.
  void Trim() const;

 private:
  std::filesystem::path folder_;
  uint64_t max_bytes_;
};

}  // namespace fleetprof::hub

#endif  // FLEETPROF_HUB_RUNS_CACHE_H_
