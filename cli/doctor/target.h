// What `doctor` says of the processes behind its targets.
#ifndef FLEETPROF_CLI_DOCTOR_TARGET_H_
#define FLEETPROF_CLI_DOCTOR_TARGET_H_

#include <vector>

#include "absl/time/time.h"
#include "cli/device_check/device_check.h"
#include "client/credentials.h"
#include "client/target.h"

namespace fleetprof::cli {

// An agent that is idle records annotations for a moment, which shows how much memory a capture would get. Of those
// that do not answer, the first few are looked into.
std::vector<Check> CheckTargets(const std::vector<client::Target>& targets,
                                const client::CredentialOptions& credentials, absl::Duration timeout);

}  // namespace fleetprof::cli

#endif  // FLEETPROF_CLI_DOCTOR_TARGET_H_
