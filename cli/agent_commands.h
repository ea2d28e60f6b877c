// The subcommands that deal with running processes. Each is in the file of its name.
#ifndef FLEETPROF_CLI_AGENT_COMMANDS_H_
#define FLEETPROF_CLI_AGENT_COMMANDS_H_

#include "cli/command.h"

namespace fleetprof::cli {

Command RunCommand();
Command ListCommand();
Command CaptureCommand();
Command StartCommand();
Command StopCommand();
Command CollectCommand();
Command CertsCommand();
Command ConfigureCommand();
Command WatchCommand();
Command RecoverCommand();
Command DoctorCommand();

}  // namespace fleetprof::cli

#endif  // FLEETPROF_CLI_AGENT_COMMANDS_H_
