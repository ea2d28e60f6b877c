// The subcommands that read traces. Each is in the file of its name.
#ifndef FLEETPROF_CLI_ANALYSIS_COMMANDS_H_
#define FLEETPROF_CLI_ANALYSIS_COMMANDS_H_

#include "cli/command.h"

namespace fleetprof::cli {

Command SummaryCommand();
Command DiffCommand();
Command StragglersCommand();
Command QueryCommand();
Command ConvertCommand();

}  // namespace fleetprof::cli

#endif  // FLEETPROF_CLI_ANALYSIS_COMMANDS_H_
