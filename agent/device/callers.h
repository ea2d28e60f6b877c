// Finds the operator and the scope in which each of a source's calls was made.
#ifndef FLEETPROF_AGENT_DEVICE_CALLERS_H_
#define FLEETPROF_AGENT_DEVICE_CALLERS_H_

#include "agent/device/activity.h"

namespace fleetprof::agent {

// Sets the `caller` of each entry on the tracks of calls, which must be sorted.
//
// Calls are timed by the vendor's clock and ranges by ours, so a call may seem to stick out of the operator that made
// it. One that does so by up to a microsecond is trimmed to fit, or it would not nest in the viewer.
void FindCallers(const Recording& recording, Activity& activity);

}  // namespace fleetprof::agent

#endif  // FLEETPROF_AGENT_DEVICE_CALLERS_H_
