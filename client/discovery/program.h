// Runs another program for its output, with no shell and with a time limit.
#ifndef FLEETPROF_CLIENT_DISCOVERY_PROGRAM_H_
#define FLEETPROF_CLIENT_DISCOVERY_PROGRAM_H_

#include <map>
#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "absl/time/time.h"

namespace fleetprof::client {

struct Program {
  std::vector<std::string> arguments;            // The first is looked for on PATH.
  std::map<std::string, std::string> variables;  // On top of ours.
  bool interactive = false;                      // It gets our stdin and stderr.
};

// What it wrote to stdout, if it succeeded. Else an error with what it wrote to stderr, which is NOT_FOUND if there is
// no such program. One that outlasts the timeout is killed.
absl::StatusOr<std::string> RunProgram(const Program& program, absl::Duration timeout);

}  // namespace fleetprof::client

#endif  // FLEETPROF_CLIENT_DISCOVERY_PROGRAM_H_
