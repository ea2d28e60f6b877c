// Proves an installation by using it.
#ifndef FLEETPROF_CLI_DOCTOR_TRIAL_CAPTURE_H_
#define FLEETPROF_CLI_DOCTOR_TRIAL_CAPTURE_H_

#include <filesystem>
#include <string>

#include "absl/status/status.h"
#include "absl/time/time.h"

namespace fleetprof::cli {

// Starts the installation's trial_host with the agent at `agent_path` preloaded, and captures it into a folder that is
// then removed. None of the user's FLEETPROF_* settings apply, except for the runtime folder. An error includes what
// the child printed.
absl::Status TrialCapture(const std::filesystem::path& installation, const std::string& agent_path,
                          absl::Duration timeout);

}  // namespace fleetprof::cli

#endif  // FLEETPROF_CLI_DOCTOR_TRIAL_CAPTURE_H_
