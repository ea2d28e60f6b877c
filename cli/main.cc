// The fleetprof command.
#include <string>
#include <vector>

#include "cli/command.h"

int main(int argc, char** argv) {
  namespace cli = fleetprof::cli;
  // In the order of --help.
  const std::vector<cli::Command> commands = {};
  return cli::Dispatch(commands, {argv + 1, argv + argc});
}
