// Finds pods through a cluster's API. It needs only the right to list them.
#ifndef FLEETPROF_CLIENT_DISCOVERY_KUBERNETES_H_
#define FLEETPROF_CLIENT_DISCOVERY_KUBERNETES_H_

#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "absl/time/time.h"
#include "client/endpoint.h"

namespace fleetprof::client {

// An endpoint for each port of each pod that has not ended. One that is not running has an error.
//
// A pod's ports are those of its annotation fleetprof/port, else its containers' ports called "fleetprof", else those
// of their FLEETPROF_LISTEN, else kDefaultPort. `space` may be "*" for all namespaces, or empty for the context's.
absl::StatusOr<std::vector<Endpoint>> ResolvePods(const std::string& space, const std::string& selector,
                                                  absl::Duration timeout);

}  // namespace fleetprof::client

#endif  // FLEETPROF_CLIENT_DISCOVERY_KUBERNETES_H_
