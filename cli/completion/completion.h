// Shell completion. A shell's script knows no command or option: at each key press it asks the command.
#ifndef FLEETPROF_CLI_COMPLETION_COMPLETION_H_
#define FLEETPROF_CLI_COMPLETION_COMPLETION_H_

#include <string>
#include <string_view>
#include <vector>

#include "cli/command.h"

namespace fleetprof::cli {

// fleetprof completion: prints a shell's script.
Command CompletionCommand();

// The scripts run `fleetprof --complete WORD...`, in which the last word is the one being typed.
inline constexpr std::string_view kCompleteFlag = "--complete";

// Answers that, and returns the exit status. The first line is "words", "files", "folders" or "program". The second is
// the start of the word that is kept or, for "program", the number of words before that program's name. Each further
// line is a word, a tab and its help.
int Complete(const std::vector<Command>& commands, const std::vector<std::string>& typed);

}  // namespace fleetprof::cli

#endif  // FLEETPROF_CLI_COMPLETION_COMPLETION_H_
