// The planes of devices: a track for each queue.
#ifndef FLEETPROF_AGENT_EXPORT_DEVICE_PLANE_H_
#define FLEETPROF_AGENT_EXPORT_DEVICE_PLANE_H_

#include <memory>
#include <span>
#include <vector>

#include "agent/device/activity.h"
#include "agent/export/placement.h"
#include "agent/export/plane_writer.h"

namespace fleetprof::agent {

// One for each device that has work in the slice: an empty one would make XProf ignore the host's steps. The first
// source's devices keep their numbers, and the others' follow. The activities must outlive the planes.
std::vector<std::unique_ptr<Plane>> MakeDevicePlanes(std::span<const Activity> activities, const Slice& slice,
                                                     const TimeAxis& axis);

}  // namespace fleetprof::agent

#endif  // FLEETPROF_AGENT_EXPORT_DEVICE_PLANE_H_
