// CUDA's driver, if the application has loaded it. Nothing here initialises it, or makes a context.
#ifndef FLEETPROF_AGENT_SOURCES_CUPTI_DRIVER_H_
#define FLEETPROF_AGENT_SOURCES_CUPTI_DRIVER_H_

#include <cuda.h>

#include <map>

#include "absl/status/statusor.h"
#include "agent/device/record.h"
#include "agent/sources/source.h"

namespace fleetprof::agent::cupti {

class Driver {
 public:
  static constexpr char kAbsent[] = "CUDA's driver is not loaded";

  // kAbsent, with the fix if the process is built for CUDA and could not load it.
  static const char* ExplainAbsence(ForkGate& fork_gate);

  static bool IsLoaded(ForkGate& fork_gate);

  // UNAVAILABLE if it is not loaded.
  static absl::StatusOr<Driver> Bind(ForkGate& fork_gate);

  bool IsInitialised() const;

  // The newest CUDA that it runs, such as 12080.
  int Version() const;

  // By ordinal. It must be initialised.
  std::map<uint16_t, DeviceInfo> Devices() const;

 private:
  Driver() = default;

  decltype(&cuDriverGetVersion) get_version_ = nullptr;
  decltype(&cuDeviceGetCount) get_count_ = nullptr;
  decltype(&cuDeviceGet) get_device_ = nullptr;
  decltype(&cuDeviceGetName) get_name_ = nullptr;
  decltype(&cuDeviceGetAttribute) get_attribute_ = nullptr;
  decltype(&cuDeviceTotalMem) get_memory_ = nullptr;
};

}  // namespace fleetprof::agent::cupti

#endif  // FLEETPROF_AGENT_SOURCES_CUPTI_DRIVER_H_
