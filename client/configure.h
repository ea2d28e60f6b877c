// Sets processes' flight recorders and their triggers, or asks how they are.
#ifndef FLEETPROF_CLIENT_CONFIGURE_H_
#define FLEETPROF_CLIENT_CONFIGURE_H_

#include <optional>
#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "client/processes.h"

namespace fleetprof::client {

// A setting as a user wrote it, if they did, and what they call it.
struct ChangeWord {
  std::string name;
  std::optional<std::string> text;
};
struct ChangeWords {
  ChangeWord size, rules, before, after, interval, overhead_limit;
};

// An error is INVALID_ARGUMENT, and names the setting.
absl::StatusOr<FlightRecorderChange> ParseChange(const ChangeWords& words);

// Gives a result for each process, in their order.
std::vector<absl::StatusOr<FlightRecorderState>> Configure(const std::vector<Process>& processes,
                                                           const FlightRecorderChange& change, const Pace& pace);

}  // namespace fleetprof::client

#endif  // FLEETPROF_CLIENT_CONFIGURE_H_
