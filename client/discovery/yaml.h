// Reads YAML, and so JSON too, as far as configuration files use it.
#ifndef FLEETPROF_CLIENT_DISCOVERY_YAML_H_
#define FLEETPROF_CLIENT_DISCOVERY_YAML_H_

#include <string_view>

#include "absl/status/statusor.h"
#include "nlohmann/json_fwd.hpp"

namespace fleetprof::client {

// The first document. Every scalar is a string, but for a plain null. An error names the line, and quotes nothing of
// it, since it may hold a secret.
absl::StatusOr<nlohmann::json> ParseYaml(std::string_view text);

}  // namespace fleetprof::client

#endif  // FLEETPROF_CLIENT_DISCOVERY_YAML_H_
