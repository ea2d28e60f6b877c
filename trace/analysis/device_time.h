// Where a device's time went, and why it idled.
#ifndef FLEETPROF_TRACE_ANALYSIS_DEVICE_TIME_H_
#define FLEETPROF_TRACE_ANALYSIS_DEVICE_TIME_H_

#include <array>
#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

#include "trace/analysis/intervals.h"
#include "trace/analysis/statistics.h"
#include "trace/model/trace.h"

namespace fleetprof::trace {

// A gap is a time when none of a device's streams works. The work that ends it gives the reason.
enum class IdleReason : uint8_t {
  kLaunch,        // The host had not launched it yet.
  kAfterSync,     // The same, when the host was itself waiting for the device as the gap began.
  kBetweenSteps,  // The same, while no step was running.
  kQueued,        // It was launched, and started within kQueueGapNs.
  kDependency,    // It was launched, and waited longer: for an event, another device or the driver.
  kUnknown,       // The trace has no record of its launch.
};
inline constexpr size_t kIdleReasons = 6;
inline constexpr int64_t kQueueGapNs = 30'000;

// "launch", as JSON spells it, and "waiting for launches".
std::string_view IdleReasonName(IdleReason reason);
std::string_view IdleReasonPhrase(IdleReason reason);

struct NamedTime {
  std::string name;
  int64_t time = 0;
};

struct DeviceTime {
  // "GPU 0".
  std::string Name() const;

  int64_t id = 0;
  Device device;
  // From the start of its first work to the end of its last. The next four add up to it.
  int64_t span = 0;
  int64_t compute = 0;
  int64_t communication = 0;  // While nothing computes.
  int64_t copies = 0;         // And memsets, while nothing computes or communicates.
  int64_t idle = 0;
  int64_t hidden_communication = 0;  // While something computes.
  // The parts of `span` and `idle` during which a step ran on the host.
  int64_t span_in_steps = 0;
  int64_t idle_in_steps = 0;
  std::array<int64_t, kIdleReasons> idle_by_reason{};
  std::array<int64_t, kIdleReasons> idle_in_steps_by_reason{};
  std::vector<NamedTime> host_was_in;  // While the device waited for a launch. The longest first.
  int64_t longest_gap_start = 0;
  int64_t longest_gap = 0;
  Distribution launch_delay;  // From the end of the launching call to the start of the work.
  Distribution kernel_time;
};

// For each device that did any work.
std::vector<DeviceTime> MeasureDevices(const Symbols& symbols, const Process& process, const IntervalSet& step_time);

}  // namespace fleetprof::trace

#endif  // FLEETPROF_TRACE_ANALYSIS_DEVICE_TIME_H_
