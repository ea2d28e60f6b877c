// Slurm's notation for many hosts: "gpu[01-04,09],rack[1-2]-n[1-8],login".
#ifndef FLEETPROF_CLIENT_DISCOVERY_HOST_LIST_H_
#define FLEETPROF_CLIENT_DISCOVERY_HOST_LIST_H_

#include <string>
#include <string_view>
#include <vector>

#include "absl/status/statusor.h"

namespace fleetprof::client {

inline constexpr size_t kMaxHosts = 200'000;

// INVALID_ARGUMENT says what is wrong. It takes no longer for a wide range than for a narrow one.
absl::Status CheckHostList(std::string_view list);

// The names, in order, or the same error. A range keeps the width of its first number.
absl::StatusOr<std::vector<std::string>> ExpandHostList(std::string_view list);

}  // namespace fleetprof::client

#endif  // FLEETPROF_CLIENT_DISCOVERY_HOST_LIST_H_
