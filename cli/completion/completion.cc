#include "cli/completion/completion.h"

#include <array>

#include "absl/strings/str_cat.h"
#include "cli/completion/scripts.h"
#include "cli/completion/suggest.h"

namespace fleetprof::cli {
namespace {

int PrintScript(const Arguments& arguments) {
  const std::string shell = arguments.Get("SHELL");
  const char* script = shell == "bash" ? kBash : shell == "zsh" ? kZsh : shell == "fish" ? kFish : nullptr;
  if (script == nullptr) {
    return UsageError("completion", absl::StrCat("there is no script for '", shell, "'. Choose bash, zsh or fish"));
  }
  Print(script);
  return kExitDone;
}

}  // namespace

Command CompletionCommand() {
  return {.name = "completion",
          .summary = "Print the script that makes a shell complete these commands",
          .details = "Put your shell's line into its start-up file. In zsh it must come after compinit.",
          .examples = {"eval \"$(fleetprof completion bash)\"", "eval \"$(fleetprof completion zsh)\"",
                       "fleetprof completion fish | source"},
          .options = {{.name = "SHELL", .help = "bash, zsh or fish", .required = true}},
          .run = PrintScript};
}

int Complete(const std::vector<Command>& commands, const std::vector<std::string>& typed) {
  constexpr std::array kKinds = {"words", "files", "folders", "program"};
  const Suggestions suggestions = Suggest(commands, typed);
  PrintLine(kKinds.at(suggestions.kind));
  PrintLine(suggestions.kind == Suggestions::kProgram ? absl::StrCat(suggestions.program) : suggestions.kept);
  for (const auto& [text, help] : suggestions.words) Print(absl::StrCat(text, "\t", Printable(help), "\n"));
  return FinishOutput(kExitDone);
}

}  // namespace fleetprof::cli
