// The fleetprof command.
#include <string>
#include <vector>

#include "cli/agent_commands.h"
#include "cli/analysis/commands.h"
#include "cli/command.h"
#include "cli/completion/completion.h"
#include "cli/installation.h"
#include "cli/serve.h"
#include "hub/runs/worker.h"

int main(int argc, char** argv) {
  namespace cli = fleetprof::cli;
  cli::RestartWithoutAgent(argv);
  if (argc > 1 && argv[1] == fleetprof::hub::kWorkerFlag) return fleetprof::hub::WorkerMain({argv + 2, argv + argc});
  // In the order of --help.
  const std::vector<cli::Command> commands = {
      cli::RunCommand(),        cli::ListCommand(),       cli::CaptureCommand(),   cli::StartCommand(),
      cli::StopCommand(),       cli::CollectCommand(),    cli::ConfigureCommand(), cli::WatchCommand(),
      cli::RecoverCommand(),    cli::ServeCommand(),      cli::SummaryCommand(),   cli::DiffCommand(),
      cli::StragglersCommand(), cli::QueryCommand(),      cli::ConvertCommand(),   cli::CertsCommand(),
      cli::DoctorCommand(),     cli::CompletionCommand(),
  };
  if (argc > 1 && argv[1] == cli::kCompleteFlag) return cli::Complete(commands, {argv + 2, argv + argc});
  return cli::Dispatch(commands, {argv + 1, argv + argc});
}
