// Captures a random sample of the fleet at regular times.
//
// Time is cut into slots of one period from the Unix epoch. The hub that creates LOGDIR/fleetprof/schedule/SLOT.json
// captures for that slot, so hubs that share a logdir and their options make one capture between them.
#ifndef FLEETPROF_HUB_FLEET_SCHEDULE_H_
#define FLEETPROF_HUB_FLEET_SCHEDULE_H_

#include <stop_token>

#include "absl/time/time.h"
#include "client/store/store.h"
#include "hub/fleet/captures.h"
#include "hub/fleet/fleet.h"

namespace fleetprof::hub {

struct Schedule {
  absl::Duration period;
  size_t sample = 1;
  client::SessionOptions session;
};

// Starts the capture of the present slot, unless some hub has.
absl::Status CaptureOnSchedule(const Schedule& schedule, client::Store& store, const Fleet& fleet, Captures& captures,
                               const std::stop_token& stop);

absl::Duration UntilNextSlot(const Schedule& schedule);

}  // namespace fleetprof::hub

#endif  // FLEETPROF_HUB_FLEET_SCHEDULE_H_
