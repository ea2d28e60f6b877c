// The API's call about incidents. docs/hub-api.md describes it.
#ifndef FLEETPROF_HUB_API_INCIDENT_ROUTES_H_
#define FLEETPROF_HUB_API_INCIDENT_ROUTES_H_

#include "hub/api/router.h"
#include "hub/fleet/incidents.h"

namespace fleetprof::hub {

void AddIncidentRoutes(Incidents& incidents, Routes& routes);

}  // namespace fleetprof::hub

#endif  // FLEETPROF_HUB_API_INCIDENT_ROUTES_H_
