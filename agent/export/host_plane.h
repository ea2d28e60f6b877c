// The host's plane: a track for each thread, with its ranges and its calls to devices.
#ifndef FLEETPROF_AGENT_EXPORT_HOST_PLANE_H_
#define FLEETPROF_AGENT_EXPORT_HOST_PLANE_H_

#include <memory>
#include <span>

#include "agent/export/placement.h"
#include "agent/export/plane_writer.h"
#include "agent/recorder/recording.h"

namespace fleetprof::agent {

// The recording and the activities must outlive the plane.
std::unique_ptr<Plane> MakeHostPlane(const Recording& recording, std::span<const Activity> activities,
                                     const Slice& slice, const TimeAxis& axis);

}  // namespace fleetprof::agent

#endif  // FLEETPROF_AGENT_EXPORT_HOST_PLANE_H_
