// Numbers the devices, describes them, and follows their timers through wrap and drift. Not thread-safe.
#ifndef FLEETPROF_AGENT_SOURCES_LEVEL_ZERO_DEVICES_H_
#define FLEETPROF_AGENT_SOURCES_LEVEL_ZERO_DEVICES_H_

#include <optional>
#include <string>
#include <vector>

#include "agent/device/device_log.h"
#include "agent/sources/level_zero/api.h"

namespace fleetprof::agent::level_zero {

// Counts ticks since its first reading, and so does not wrap.
struct Timer {
  // The tick, nearest to `near`, at which the device's timer showed `shown`.
  int64_t Unwrap(uint64_t shown, int64_t near) const;
  uint64_t Nanoseconds(int64_t ticks) const;

  double ns_per_tick = 0;
  uint32_t bits = 0;
  uint64_t first_shown = 0;
  int64_t last_ticks = 0;
  int64_t last_host_ns = 0;  // 0 until it has been read.
};

class Devices {
 public:
  Devices(const Api& api, DeviceLog& log) : api_(api), log_(log) {}

  // Whole devices come first, in the drivers' order, and then their sub-devices.
  void Enumerate();
  void Clear() { devices_.clear(); }
  size_t size() const { return devices_.size(); }

  // The number of a device that has been given work. Empty if its timer cannot be read.
  std::optional<uint16_t> Use(ze_device_handle_t handle);
  std::optional<uint16_t> NumberOf(ze_device_handle_t handle) const;

  // Of those in use. Others may be asleep.
  void ReadTimers();

  // What to cache beside the raw ticks of work that was submitted at this time.
  uint64_t HintAt(uint16_t device, int64_t host_ns) const;
  DeviceLog::ToNanoseconds Converter() const;

  // Whether lists of this ordinal can run kernels, which copying timestamps takes.
  bool Computes(ze_device_handle_t handle, uint32_t ordinal) const;

 private:
  struct Device {
    ze_device_handle_t handle;
    std::string suffix;  // For its name.
    Timer timer;
  };

  void Describe(uint16_t number);
  void ReadTimer(uint16_t number);

  const Api& api_;
  DeviceLog& log_;
  std::vector<Device> devices_;
};

}  // namespace fleetprof::agent::level_zero

#endif  // FLEETPROF_AGENT_SOURCES_LEVEL_ZERO_DEVICES_H_
