// Describes a subcommand. Each has a file of its own, and a line in main.cc.
//
//   Command GreetCommand() {
//     return {.name = "greet",
//             .summary = "Say hello",
//             .examples = {"fleetprof greet world --times 2"},
//             .options = {{.name = "NAME", .help = "Whom to greet", .required = true},
//                         {.name = "--times", .value = "N", .help = "How often"},
//                         JsonOption()},
//             .run = [](const Arguments& arguments) {
//               if (arguments.Get("NAME").empty()) return UsageError("greet", "the name is empty");
//               ...
//               return kExitDone;
//             }};
//   }
//
// cli/output.h prints results and errors.
#ifndef FLEETPROF_CLI_COMMAND_H_
#define FLEETPROF_CLI_COMMAND_H_

#include <functional>
#include <map>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "cli/output.h"

namespace fleetprof::cli {

struct Option {
  std::string name;   // "--logdir", or "TARGET" for a positional argument.
  std::string value;  // What the help calls an option's value, such as "DIR". An option without one is a switch.
  std::string help;
  bool required = false;
  bool repeated = false;
};

inline bool IsPositional(const Option& option) { return !option.name.starts_with('-'); }

inline Option JsonOption() { return {.name = "--json", .help = "Print the result as JSON"}; }

// What the user gave, by Option::name.
class Arguments {
 public:
  using Values = std::map<std::string, std::vector<std::string>, std::less<>>;

  explicit Arguments(Values values) : values_(std::move(values)) {}

  bool Has(std::string_view name) const { return values_.contains(name); }
  std::string Get(std::string_view name, std::string_view fallback = "") const {
    return Has(name) ? All(name).back() : std::string(fallback);
  }
  std::vector<std::string> All(std::string_view name) const {
    return Has(name) ? values_.find(name)->second : std::vector<std::string>();
  }

 private:
  Values values_;
};

struct Command {
  std::string name;
  std::string summary;                // One line, with no full stop.
  std::string details;                // Further lines for --help, printed as they are.
  std::vector<std::string> examples;  // Whole command lines.
  std::vector<Option> options;
  // If set, the first positional argument and all that follow are another program's, and are passed on untouched
  // under this name. One is required.
  std::string trailing;
  // Returns the exit status.
  std::function<int(const Arguments&)> run;
};

// Runs the command that the arguments name, and returns the exit status. Handles --help, --version and wrong usage.
int Dispatch(const std::vector<Command>& commands, std::vector<std::string> arguments);

}  // namespace fleetprof::cli

#endif  // FLEETPROF_CLI_COMMAND_H_
