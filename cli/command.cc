#include "cli/command.h"

#include <algorithm>

#include "CLI/CLI.hpp"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "cli/installation.h"
#include "local/spare_descriptors.h"
#include "local/version.h"

namespace fleetprof::cli {
namespace {

bool IsSwitch(const Option& option) { return !IsPositional(option) && option.value.empty(); }

std::string Spelling(const Option& option) {
  if (IsPositional(option)) return option.name + (option.repeated ? "..." : "");
  return IsSwitch(option) ? option.name : option.name + " " + option.value;
}

std::string Overview(const std::vector<Command>& commands) {
  Table table;
  for (const Command& command : commands) table.AddRow({command.name, command.summary});
  return absl::StrCat(
      "Profiles running processes, one or a fleet, and writes traces that XProf opens.\n\n"
      "Usage: fleetprof COMMAND [ARGUMENT...]\n\n",
      table.Render("  "),
      "\nExample:\n"
      "  fleetprof run --listen 127.0.0.1:9012 -- python serve.py\n"
      "  fleetprof capture 127.0.0.1:9012 --duration 2s --logdir logs\n\n"
      "`fleetprof COMMAND --help` describes a command. `fleetprof --version` prints the version, and\n"
      "`fleetprof --prefix` the folder that has this installation's lib/ and include/.\n");
}

std::string Help(const Command& command) {
  std::string text = absl::StrCat(command.summary, ".\n\nUsage: fleetprof ", command.name);
  Table table;
  for (const Option& option : command.options) {
    table.AddRow({Spelling(option), option.help});
    if (option.required) {
      absl::StrAppend(&text, " ", Spelling(option));
    } else if (IsPositional(option)) {
      absl::StrAppend(&text, " [", Spelling(option), "]");
    }
  }
  absl::StrAppend(&text, " [OPTION...]", command.trailing.empty() ? "" : " -- " + command.trailing + "...", "\n\n",
                  table.Render("  "));
  if (!command.details.empty())
    absl::StrAppend(&text, "\n", command.details, command.details.ends_with('\n') ? "" : "\n");
  absl::StrAppend(&text, command.examples.size() == 1 ? "\nExample:\n" : "\nExamples:\n");
  for (const std::string& example : command.examples) absl::StrAppend(&text, "  ", example, "\n");
  return text;
}

// Takes the other program's arguments away before CLI11 sees them, since it gives "++" and "[a,b]" meanings.
std::vector<std::string> TakeTrailing(const Command& command, std::vector<std::string>& arguments) {
  auto first = arguments.begin();
  while (first != arguments.end() && first->starts_with('-') && *first != "--") {
    const auto option = std::ranges::find(command.options, *first++, &Option::name);
    if (option != command.options.end() && !IsSwitch(*option) && first != arguments.end() && *first != "--") ++first;
  }
  std::vector<std::string> trailing(first != arguments.end() && *first == "--" ? first + 1 : first, arguments.end());
  arguments.erase(first, arguments.end());
  return trailing;
}

int ParseAndRun(const Command& command, std::vector<std::string> arguments) {
  Arguments::Values values;
  if (!command.trailing.empty()) values[command.trailing] = TakeTrailing(command, arguments);

  CLI::App app;
  for (const Option& option : command.options) {
    CLI::Option* added = IsSwitch(option) ? app.add_flag(option.name) : app.add_option(option.name);
    added->required(option.required);
    if (IsSwitch(option)) added->disable_flag_override();
    if (option.repeated) added->take_all();
    if (option.repeated && IsPositional(option)) added->expected(1, -1)->allow_extra_args();
  }
  try {
    std::ranges::reverse(arguments);
    app.parse(arguments);
  } catch (const CLI::CallForHelp&) {
    Print(Help(command));
    return kExitDone;
  } catch (const CLI::ParseError& error) {
    return UsageError(command.name, error.what());
  }
  for (const Option& option : command.options) {
    const std::vector<std::string>& given = app.get_option(option.name)->results();
    if (given.empty()) continue;
    if (!IsSwitch(option) && !option.repeated && given.size() > 1) {
      return UsageError(command.name, option.name + " is given more than once");
    }
    // CLI11 takes whatever follows an option for its value, even the next option.
    if (std::ranges::find(command.options, given.back(), &Option::name) != command.options.end() &&
        given.back().starts_with('-')) {
      return UsageError(command.name, option.name + " needs a value");
    }
    values[option.name] = given;
  }
  if (!command.trailing.empty() && values[command.trailing].empty()) {
    return UsageError(command.name, command.trailing + " is required");
  }
  return command.run(Arguments(std::move(values)));
}

int Choose(const std::vector<Command>& commands, std::vector<std::string> arguments) {
  if (arguments.empty()) {
    PrintToStderr(Overview(commands));
    return kExitUsage;
  }
  if (arguments.size() == 2 && arguments[0] == "help") arguments = {arguments[1], "--help"};
  const std::string name = arguments.front();
  if (name == "--help" || name == "-h" || name == "help") {
    Print(Overview(commands));
    return kExitDone;
  }
  if (name == "--version") {
    Print(absl::StrCat("fleetprof ", kVersion, "\n"));
    return kExitDone;
  }
  if (name == "--prefix") {
    Print(InstallationFolder().native() + "\n");
    return kExitDone;
  }
  const auto command = std::ranges::find(commands, name, &Command::name);
  if (command == commands.end()) {
    const auto by_name = [](std::string* out, const Command& known) { out->append(known.name); };
    return UsageError("", absl::StrCat("there is no command '", name, "'. The commands are ",
                                       absl::StrJoin(commands, ", ", by_name)));
  }
  if (name != "run" && !local::HasSpareDescriptors()) return Fail(absl::StrCat(local::kTooFewDescriptors, "."));
  arguments.erase(arguments.begin());
  return ParseAndRun(*command, std::move(arguments));
}

}  // namespace

int Dispatch(const std::vector<Command>& commands, std::vector<std::string> arguments) {
  return FinishOutput(Choose(commands, std::move(arguments)));
}

}  // namespace fleetprof::cli
