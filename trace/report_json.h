// A CaptureReport as JSON, the form that it has inside a trace, in a run's records and in the command's output.
#ifndef FLEETPROF_TRACE_REPORT_JSON_H_
#define FLEETPROF_TRACE_REPORT_JSON_H_

#include <string>
#include <string_view>

#include "absl/status/statusor.h"
#include "nlohmann/json_fwd.hpp"
#include "trace/report.h"

namespace fleetprof::trace {

nlohmann::ordered_json ToJson(const Identity& identity);
nlohmann::ordered_json ToJson(const Trigger& trigger);
nlohmann::ordered_json ToJson(const CaptureReport& report);

// One line of JSON. Bytes that are not UTF-8 become U+FFFD.
std::string ToJsonText(const CaptureReport& report);

// Unknown fields are ignored, and missing ones keep their defaults. A newer format version is an error.
absl::StatusOr<CaptureReport> ReportFromJson(const nlohmann::ordered_json& json);
absl::StatusOr<CaptureReport> ReportFromJsonText(std::string_view text);
absl::StatusOr<Trigger> TriggerFromJson(const nlohmann::ordered_json& json);

}  // namespace fleetprof::trace

#endif  // FLEETPROF_TRACE_REPORT_JSON_H_
