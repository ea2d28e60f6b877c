// Finds the agent that was installed with this command, and gets it into other programs.
#ifndef FLEETPROF_CLI_INSTALLATION_H_
#define FLEETPROF_CLI_INSTALLATION_H_

#include <filesystem>
#include <string>
#include <string_view>

#include "absl/status/statusor.h"

namespace fleetprof::cli {

inline constexpr std::string_view kAgentFile = "libfleetprof.so";

// The folder that has bin/ and lib/, with the links that lead to the command resolved.
std::filesystem::path InstallationFolder();

// The agent's path in a form that LD_PRELOAD can hold. The loader splits that variable at spaces and colons and knows
// no quoting, so a path that has one is replaced by a link in the runtime folder.
absl::StatusOr<std::string> PreloadableAgent();

// A value of LD_PRELOAD without any copy of the agent.
std::string WithoutAgent(std::string_view preload);

// In a pod, LD_PRELOAD may put the agent into every process, including this command, which would then find and capture
// itself. If so, this starts the command again without it.
void RestartWithoutAgent(char** argv);

}  // namespace fleetprof::cli

#endif  // FLEETPROF_CLI_INSTALLATION_H_
