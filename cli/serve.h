// fleetprof serve: runs the hub.
#ifndef FLEETPROF_CLI_SERVE_H_
#define FLEETPROF_CLI_SERVE_H_

#include "cli/command.h"

namespace fleetprof::cli {

Command ServeCommand();

}  // namespace fleetprof::cli

#endif  // FLEETPROF_CLI_SERVE_H_
