// Says what may come next on a command line, from the commands' own tables of options.
//
//   Suggest(commands, {"capture", "--dur"}).words   // {{"--duration", "Stop after this long"}}
//
// What a value may be follows from its name in the help: DIR is a folder, FILE a file and TARGET a target. An option
// whose help lists words, as in "cuda or xpu", takes those.
#ifndef FLEETPROF_CLI_COMPLETION_SUGGEST_H_
#define FLEETPROF_CLI_COMPLETION_SUGGEST_H_

#include <cstdint>
#include <span>
#include <string>
#include <vector>

#include "cli/command.h"

namespace fleetprof::cli {

struct Suggestions {
  // All but kWords are left to the shell, which knows how to quote paths and to complete other programs.
  enum Kind : uint8_t { kWords, kFiles, kFolders, kProgram };
  struct Word {
    std::string text;
    std::string help;
  };

  Kind kind = kWords;
  // The start of the last word that stays as it is, such as "--logdir=" or "@". Words and paths come after it.
  std::string kept;
  std::vector<Word> words;  // Only those that match what was typed.
  size_t program = 0;       // For kProgram: the index of the word that names the other program.
};

// `typed` is the words after "fleetprof". The last is the one being typed, and may be empty.
Suggestions Suggest(const std::vector<Command>& commands, std::span<const std::string> typed);

}  // namespace fleetprof::cli

#endif  // FLEETPROF_CLI_COMPLETION_SUGGEST_H_
