// Turns processes' flight recorders on or off, or asks how they are.
#ifndef FLEETPROF_CLIENT_CONFIGURE_H_
#define FLEETPROF_CLIENT_CONFIGURE_H_

#include <optional>
#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "client/processes.h"

namespace fleetprof::client {

// Without `bytes` it changes nothing, and with 0 it turns them off. Of `what`, the sources, shapes, step scope and
// lightness count. Gives a result for each process, in their order.
std::vector<absl::StatusOr<FlightRecorderState>> Configure(const std::vector<Process>& processes,
                                                           std::optional<uint64_t> bytes, const SessionOptions& what,
                                                           const Pace& pace);

}  // namespace fleetprof::client

#endif  // FLEETPROF_CLIENT_CONFIGURE_H_
