// Looks at a process on this machine from outside, through /proc.
#ifndef FLEETPROF_CLI_DOCTOR_PROCESS_H_
#define FLEETPROF_CLI_DOCTOR_PROCESS_H_

#include <cstdint>
#include <optional>
#include <string>

#include "local/settings.h"

namespace fleetprof::cli {

// Why the process has no agent that this command can find, and the fix. "" if it is gone, or may not be looked at.
std::string ExplainMissingAgent(int64_t pid);

// By the variables that it started with. Empty if they cannot be read.
std::optional<local::Settings> SettingsOf(int64_t pid);

// Whether a signal or a debugger has stopped it.
bool IsStopped(int64_t pid);

}  // namespace fleetprof::cli

#endif  // FLEETPROF_CLI_DOCTOR_PROCESS_H_
