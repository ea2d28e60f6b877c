// Looks into JSON that another program wrote, where any part may be missing or of another type.
#ifndef FLEETPROF_CLIENT_DISCOVERY_JSON_PATH_H_
#define FLEETPROF_CLIENT_DISCOVERY_JSON_PATH_H_

#include <initializer_list>
#include <string>

#include "nlohmann/json.hpp"
#include "trace/json_size.h"

namespace fleetprof::client {

using JsonPath = std::initializer_list<const char*>;

// Null if there is nothing there.
inline const nlohmann::json& At(const nlohmann::json& json, JsonPath path) {
  static const nlohmann::json kNothing;
  const nlohmann::json* at = &json;
  for (const char* key : path) {
    const auto found = at->find(key);
    if (found == at->end()) return kNothing;
    at = &*found;
  }
  return *at;
}

// Empty unless a string is there.
inline std::string TextAt(const nlohmann::json& json, JsonPath path) {
  const nlohmann::json& found = At(json, path);
  return found.is_string() ? found.get<std::string>() : "";
}

// Null if it is not JSON.
inline nlohmann::json ParseJson(std::string_view text) {
  nlohmann::json json = nlohmann::json::parse(text, trace::kPruneJson, /*allow_exceptions=*/false);
  return json.is_discarded() ? nlohmann::json() : std::move(json);
}

}  // namespace fleetprof::client

#endif  // FLEETPROF_CLIENT_DISCOVERY_JSON_PATH_H_
