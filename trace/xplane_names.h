// Every name that has a meaning inside an XSpace, spelt once for writers and readers alike.
#ifndef FLEETPROF_TRACE_XPLANE_NAMES_H_
#define FLEETPROF_TRACE_XPLANE_NAMES_H_

#include <cstdint>
#include <limits>
#include <string_view>

namespace fleetprof::trace::xplane {

// Planes.
inline constexpr std::string_view kHostPlane = "/host:CPU";
inline constexpr std::string_view kGpuPlanePrefix = "/device:GPU:";
inline constexpr std::string_view kEnvironmentPlane = "Task Environment";

// Stats of the environment plane.
inline constexpr std::string_view kProfileStartTime = "profile_start_time";  // uint64, Unix ns. Events count from it.
inline constexpr std::string_view kProfileStopTime = "profile_stop_time";    // uint64, Unix ns.
inline constexpr std::string_view kReport = "fleetprof_report";              // string: the CaptureReport as JSON.
inline constexpr std::string_view kPart = "fleetprof_part";                  // int64, from 0. Parts share one report.

// Lines. A thread's line is called NAME/TID. Ranges that cannot nest on it go to lines called NAME/TID (async N).
inline constexpr std::string_view kAsyncLineInfix = " (async ";
inline constexpr std::string_view kCounterLine = "_counters_";
inline constexpr int64_t kCounterLineId = std::numeric_limits<int64_t>::max();

// The name of a step that is inferred from optimizer calls, and so is no range of the program's own.
inline constexpr std::string_view kOptimizerStep = "Training step (inferred)";

// Stats of events that XProf interprets.
inline constexpr std::string_view kIsRoot = "_r";  // int64 1: the event is a step.
inline constexpr std::string_view kStepNumber = "step_num";
inline constexpr std::string_view kIsAsync = "_a";  // int64 1: the event takes no part in nesting.
inline constexpr std::string_view kProducerType = "_pt";
inline constexpr std::string_view kProducerId = "_p";
inline constexpr std::string_view kConsumerType = "_ct";
inline constexpr std::string_view kConsumerId = "_c";
inline constexpr std::string_view kFrameworkOp = "tf_op";  // string, NAME:TYPE: the event is an operator.

// Stats of events that are ours.
inline constexpr std::string_view kUnfinished = "unfinished";       // int64 1: still open at stop, where it is cut.
inline constexpr std::string_view kStepInferred = "inferred_from";  // string: "optimizer" or "module".
inline constexpr std::string_view kCollective = "collective";       // int64 1: communication between ranks.
inline constexpr std::string_view kCounterValue = "value";          // double, on the counter line.

}  // namespace fleetprof::trace::xplane

#endif  // FLEETPROF_TRACE_XPLANE_NAMES_H_
