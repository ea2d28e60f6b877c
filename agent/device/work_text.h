// How XProf names and describes a device's work.
#ifndef FLEETPROF_AGENT_DEVICE_WORK_TEXT_H_
#define FLEETPROF_AGENT_DEVICE_WORK_TEXT_H_

#include <string>
#include <string_view>

#include "agent/device/record.h"

namespace fleetprof::agent {

// A name that is not mangled, or is too long for the demangler, stays as it is.
std::string Demangle(std::string name);

// Of a copy, a fill or a barrier.
std::string_view FixedName(const Work& work);

// The value of kernel_details, memcpy_details or Memset_details.
std::string Details(const Work& work, const DeviceInfo& device);

// The share of a core's warps that a kernel can keep resident, from 0 to 100. 0 if the device's limits are not known.
double OccupancyPercent(const Work& kernel, const DeviceInfo& device);

}  // namespace fleetprof::agent

#endif  // FLEETPROF_AGENT_DEVICE_WORK_TEXT_H_
