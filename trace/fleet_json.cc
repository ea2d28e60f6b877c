#include "trace/fleet_json.h"

#include "nlohmann/json.hpp"

namespace fleetprof::trace {

using Json = nlohmann::ordered_json;

Json ToJson(const std::optional<ClockCorrection>& clock) {
  if (!clock) return nullptr;
  return {{"reference", clock->reference},
          {"offset_ns", clock->offset_ns},
          {"drift_ppb", clock->drift_ppb},
          {"error_ns", clock->error_ns}};
}

Json ToJson(const std::optional<Digest>& digest) {
  if (!digest) return nullptr;
  Json names = Json::array();
  for (const Digest::Name& name : digest->names) {
    names.push_back({{"name", name.name},
                     {"on_device", name.on_device},
                     {"collective", name.collective},
                     {"calls", name.calls},
                     {"self_ns", name.self_ns},
                     {"longest_ns", name.longest_ns}});
  }
  return {{"self_ns", digest->self_ns},
          {"collective_ns", digest->collective_ns},
          {"collective_calls", digest->collective_calls},
          {"names", std::move(names)}};
}

std::optional<ClockCorrection> ClockFromJson(const Json& json) {
  if (json.is_null()) return std::nullopt;
  return ClockCorrection{json.at("reference").get<std::string>(), json.at("offset_ns").get<int64_t>(),
                         json.at("drift_ppb").get<double>(), json.at("error_ns").get<int64_t>()};
}

std::optional<Digest> DigestFromJson(const Json& json) {
  if (json.is_null()) return std::nullopt;
  Digest digest{json.at("self_ns").get<int64_t>(), json.at("collective_ns").get<int64_t>(),
                json.at("collective_calls").get<uint64_t>()};
  for (const Json& name : json.at("names")) {
    digest.names.push_back({name.at("name").get<std::string>(), name.at("on_device").get<bool>(),
                            name.at("collective").get<bool>(), name.at("calls").get<uint64_t>(),
                            name.at("self_ns").get<int64_t>(), name.at("longest_ns").get<int64_t>()});
  }
  return digest;
}

}  // namespace fleetprof::trace
