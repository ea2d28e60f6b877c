// A ThreadsReport as JSON, the form that it has inside a trace.
#ifndef FLEETPROF_TRACE_THREADS_JSON_H_
#define FLEETPROF_TRACE_THREADS_JSON_H_

#include <cstdint>
#include <memory>
#include <string>
#include <string_view>

#include "absl/status/statusor.h"
#include "nlohmann/json_fwd.hpp"
#include "trace/threads_report.h"

namespace fleetprof::trace {

// "mutex", "poll" and so on.
std::string_view WaitName(Wait wait);

nlohmann::ordered_json ToJson(const PythonFrame& frame);
nlohmann::ordered_json ToJson(const Throttling& throttling);

// One line. `offset_ns` is added to its instants, as it is to those of the trace's events.
std::string ToJsonText(const ThreadsReport& report, int64_t offset_ns = 0);

// The result has a look, every stack that a thread refers to, and no time so large that a sum of two overflows.
absl::StatusOr<std::shared_ptr<const ThreadsReport>> ThreadsFromJsonText(std::string_view text);

}  // namespace fleetprof::trace

#endif  // FLEETPROF_TRACE_THREADS_JSON_H_
