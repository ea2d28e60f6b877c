// Proves an installation by using it.
#ifndef FLEETPROF_CLI_TRIAL_CAPTURE_H_
#define FLEETPROF_CLI_TRIAL_CAPTURE_H_

#include <string>

#include "absl/status/status.h"
#include "absl/time/time.h"

namespace fleetprof::cli {

// Starts `cat` with the agent at `agent_path` preloaded, and captures it into a folder that is then removed. None of
// the user's FLEETPROF_* settings apply, except for the runtime folder. An error includes what the child printed.
// NOT_FOUND only if there is no `cat`.
absl::Status TrialCapture(const std::string& agent_path, absl::Duration timeout);

}  // namespace fleetprof::cli

#endif  // FLEETPROF_CLI_TRIAL_CAPTURE_H_
