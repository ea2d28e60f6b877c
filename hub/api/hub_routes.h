// The calls about the hub itself: its page, logins, health, metrics and journal. docs/hub-api.md describes them.
#ifndef FLEETPROF_HUB_API_HUB_ROUTES_H_
#define FLEETPROF_HUB_API_HUB_ROUTES_H_

#include "hub/api/router.h"
#include "hub/journal.h"

namespace fleetprof::hub {

// `settings` is what those who have logged in are told of the hub's options.
void AddHubRoutes(const AccessRules& rules, Json settings, Metrics& metrics, Journal& journal, Routes& routes);

}  // namespace fleetprof::hub

#endif  // FLEETPROF_HUB_API_HUB_ROUTES_H_
