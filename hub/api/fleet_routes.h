// The API's calls about live processes, their rules and captures. docs/hub-api.md describes them.
#ifndef FLEETPROF_HUB_API_FLEET_ROUTES_H_
#define FLEETPROF_HUB_API_FLEET_ROUTES_H_

#include "hub/api/router.h"
#include "hub/fleet/captures.h"
#include "hub/fleet/fleet.h"

namespace fleetprof::hub {

void AddFleetRoutes(Fleet& fleet, Captures& captures, Journal& journal, Routes& routes);

}  // namespace fleetprof::hub

#endif  // FLEETPROF_HUB_API_FLEET_ROUTES_H_
