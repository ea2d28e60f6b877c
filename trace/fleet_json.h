// What a capture of a fleet adds to a process's record, as JSON. docs/runs.md describes the fields.
#ifndef FLEETPROF_TRACE_FLEET_JSON_H_
#define FLEETPROF_TRACE_FLEET_JSON_H_

#include <optional>

#include "nlohmann/json_fwd.hpp"
#include "trace/clock_correction.h"
#include "trace/digest.h"

namespace fleetprof::trace {

// Null stands for nothing.
nlohmann::ordered_json ToJson(const std::optional<ClockCorrection>& clock);
nlohmann::ordered_json ToJson(const std::optional<Digest>& digest);

// These throw the JSON library's exceptions for a value of another shape.
std::optional<ClockCorrection> ClockFromJson(const nlohmann::ordered_json& json);
std::optional<Digest> DigestFromJson(const nlohmann::ordered_json& json);

}  // namespace fleetprof::trace

#endif  // FLEETPROF_TRACE_FLEET_JSON_H_
