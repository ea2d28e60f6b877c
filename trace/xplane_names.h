// Every name that has a meaning inside an XSpace, spelt once for writers and readers alike.
#ifndef FLEETPROF_TRACE_XPLANE_NAMES_H_
#define FLEETPROF_TRACE_XPLANE_NAMES_H_

#include <string_view>

namespace fleetprof::trace::xplane {

// Planes.
inline constexpr std::string_view kHostPlane = "/host:CPU";
inline constexpr std::string_view kGpuPlanePrefix = "/device:GPU:";
inline constexpr std::string_view kTpuPlanePrefix = "/device:TPU:";
inline constexpr std::string_view kProgramsPlane = "/host:metadata";
inline constexpr std::string_view kEnvironmentPlane = "Task Environment";

// Stats of the environment plane.
inline constexpr std::string_view kProfileStartTime = "profile_start_time";  // uint64, Unix ns. Events count from it.
inline constexpr std::string_view kProfileStopTime = "profile_stop_time";    // uint64, Unix ns.
inline constexpr std::string_view kReport = "fleetprof_report";              // string: the CaptureReport as JSON.
inline constexpr std::string_view kThreads = "fleetprof_threads";  // string: the ThreadsReport as JSON, in part 0.
inline constexpr std::string_view kPart = "fleetprof_part";        // int64, from 0. Parts share one report.
inline constexpr std::string_view kClockOffset = "fleetprof_clock_offset_ns";  // int64. See trace/clock_correction.h.
inline constexpr std::string_view kClockDrift = "fleetprof_clock_drift_ppb";   // int64, rounded.
inline constexpr std::string_view kClockError = "fleetprof_clock_error_ns";    // int64.

// Lines. A thread's line is called NAME/TID. Ranges that cannot nest on it go to lines called NAME/TID (async N).
inline constexpr std::string_view kAsyncLineInfix = " (async ";
inline constexpr std::string_view kCounterLine = "_counters_";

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
inline constexpr std::string_view kShapes = "shapes";               // string: an operator's input shapes.
inline constexpr std::string_view kCounterValue = "value";          // double, on the counter line.

// Stats of a device's plane, and of its events and their launches.
inline constexpr std::string_view kDeviceVendor = "device_vendor";
inline constexpr std::string_view kDeviceName = "gpu_device_name";
inline constexpr std::string_view kCorrelationId = "correlation_id";  // uint64, unique in the XSpace.
inline constexpr std::string_view kDeviceId = "device_id";
inline constexpr std::string_view kKernelDetails = "kernel_details";
inline constexpr std::string_view kMemcpyDetails = "memcpy_details";
inline constexpr std::string_view kMemsetDetails = "Memset_details";
inline constexpr std::string_view kOccupancy = "theoretical_occupancy_pct";  // double
inline constexpr std::string_view kGraphId = "cuda_graph_id";                // uint64
inline constexpr std::string_view kScope = "scope";           // string: the innermost scope around the launch. Ours.
inline constexpr std::string_view kStream = "stream";         // uint64: what a synchronisation waits for. Ours.
inline constexpr std::string_view kClockRate = "clock_rate";  // int64, kHz
inline constexpr std::string_view kCoreCount = "core_count";
inline constexpr std::string_view kComputeMajor = "compute_cap_major";
inline constexpr std::string_view kComputeMinor = "compute_cap_minor";
inline constexpr std::string_view kMemorySize = "memory_size";            // uint64, bytes
inline constexpr std::string_view kMemoryBandwidth = "memory_bandwidth";  // uint64, bytes a second

// Lines of the host's plane that are no thread's. Each name follows that of a device source.
inline constexpr std::string_view kSyncLineSuffix = " synchronisation";
inline constexpr std::string_view kOverheadLineSuffix = " overhead";

// An event on a device's queue that does no work. No kernel's name has a space.
inline constexpr std::string_view kBarrier = "Queue barrier";

// Before the name of a kernel that its vendor's tracer reports as communication.
inline constexpr std::string_view kCollectivePrefix = "collective: ";

// What XLA writes.
inline constexpr std::string_view kHloOp = "hlo_op";
inline constexpr std::string_view kSourceOp = "name";     // The JAX operation that an HLO operation came from.
inline constexpr std::string_view kGroupId = "group_id";  // The viewer's own. A file that has it is not grouped again.
inline constexpr std::string_view kTpuOpsLine = "XLA Ops";
inline constexpr uint32_t kFirstDerivedLineId = 0xDEADBEEF;  // The viewer draws lines of its own at these ids.
inline constexpr uint32_t kDerivedLineIds = 390;

// What a conversion adds, so that reading it back gives the same trace.
inline constexpr std::string_view kKind = "fleetprof_kind";  // string, on an event's metadata: see KindName.
inline constexpr std::string_view kOperator =
    "fleetprof_op";                                        // string: the operator that the file named for device work.
inline constexpr std::string_view kCategory = "category";  // string, on an event's metadata.
inline constexpr std::string_view kInstant = "instant";    // int64 1, on an event's metadata.
inline constexpr std::string_view kOverlapLineInfix = " (overlap ";  // The line continues the one before it.
inline constexpr std::string_view kMarkersPlane = "/device:CUSTOM:markers";
inline constexpr std::string_view kRank = "fleetprof_rank";   // int64, on the environment plane.
inline constexpr std::string_view kProcessId = "process_id";  // int64, on any plane.

}  // namespace fleetprof::trace::xplane

#endif  // FLEETPROF_TRACE_XPLANE_NAMES_H_
