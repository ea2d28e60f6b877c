// The results of analyses as JSON, in the form that docs/analysis.md promises.
#ifndef FLEETPROF_TRACE_ANALYSIS_RESULTS_JSON_H_
#define FLEETPROF_TRACE_ANALYSIS_RESULTS_JSON_H_

#include "nlohmann/json_fwd.hpp"
#include "trace/analysis/diff.h"
#include "trace/analysis/stragglers.h"
#include "trace/analysis/summary.h"

namespace fleetprof::trace {

// Raised when a field is removed or changes its meaning, and not when one is added.
inline constexpr int kResultsVersion = 1;

nlohmann::ordered_json ToJson(const Summary& summary);
nlohmann::ordered_json ToJson(const Diff& diff);
nlohmann::ordered_json ToJson(const Stragglers& stragglers);

// The same on one line, for callers that need no tree.
std::string ToJsonText(const Summary& summary);
std::string ToJsonText(const Diff& diff);
std::string ToJsonText(const Stragglers& stragglers);

}  // namespace fleetprof::trace

#endif  // FLEETPROF_TRACE_ANALYSIS_RESULTS_JSON_H_
