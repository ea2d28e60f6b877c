// Tells from a program's file whether the agent can be loaded into it.
#ifndef FLEETPROF_CLI_DOCTOR_PROGRAM_H_
#define FLEETPROF_CLI_DOCTOR_PROGRAM_H_

#include <optional>
#include <string>

#include "absl/status/statusor.h"

namespace fleetprof::cli {

struct Obstacle {
  std::string text;       // The cause and its fix, to follow the program's name: "is linked statically, ...".
  bool is_fatal = false;  // With the agent in LD_PRELOAD, the program would not start.
};

// Empty if nothing stands in the way. `command` is looked up in PATH unless it has a slash, and a script stands for its
// interpreter. An error means that the file cannot be read, or is no program.
absl::StatusOr<std::optional<Obstacle>> InspectProgram(const std::string& command);

}  // namespace fleetprof::cli

#endif  // FLEETPROF_CLI_DOCTOR_PROGRAM_H_
