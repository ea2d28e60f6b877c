// Slurm's notation for many hosts: "gpu[01-04,09],rack[1-2]-n[1-8],login".
#ifndef FLEETPROF_CLIENT_DISCOVERY_HOST_LIST_H_
#define FLEETPROF_CLIENT_DISCOVERY_HOST_LIST_H_

#include <string>
#include <string_view>
#include <vector>

#include "absl/status/statusor.h"

namespace fleetprof::client {

// The names, in order. A range keeps the width of its first number. INVALID_ARGUMENT says what is wrong.
absl::StatusOr<std::vector<std::string>> ExpandHostList(std::string_view list);

}  // namespace fleetprof::client

#endif  // FLEETPROF_CLIENT_DISCOVERY_HOST_LIST_H_
