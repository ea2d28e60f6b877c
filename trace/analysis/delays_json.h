// Delays as JSON, in the form that docs/incidents.md promises.
#ifndef FLEETPROF_TRACE_ANALYSIS_DELAYS_JSON_H_
#define FLEETPROF_TRACE_ANALYSIS_DELAYS_JSON_H_

#include <span>
#include <string>

#include "nlohmann/json_fwd.hpp"
#include "trace/analysis/delays.h"

namespace fleetprof::trace {

// An array. `processes` are those that the delays were found in.
nlohmann::ordered_json ToJson(std::span<const Delay> delays, std::span<const Stalls> processes);
std::string ToJsonText(std::span<const Delay> delays, std::span<const Stalls> processes);

}  // namespace fleetprof::trace

#endif  // FLEETPROF_TRACE_ANALYSIS_DELAYS_JSON_H_
