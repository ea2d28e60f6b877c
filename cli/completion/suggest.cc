#include "cli/completion/suggest.h"

#include <algorithm>
#include <set>
#include <string_view>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_replace.h"
#include "absl/strings/str_split.h"
#include "local/registry.h"
#include "local/source_names.h"

namespace fleetprof::cli {
namespace {

using Words = std::vector<Suggestions::Word>;

Suggestions Matching(const Words& words, std::string_view start) {
  Suggestions suggestions;
  for (const Suggestions::Word& word : words) {
    if (word.text.starts_with(start) && !std::ranges::count(suggestions.words, word.text, &Suggestions::Word::text)) {
      suggestions.words.push_back(word);
    }
  }
  return suggestions;
}

Suggestions Sources(std::string_view start) {
  const std::string_view kept = start.substr(0, start.rfind(',') + 1);
  const std::set<std::string_view> given = absl::StrSplit(kept, ',');
  Words words;
  for (const SourceName& source : kSourceNames) {
    for (const std::string_view name : {source.name, source.alias}) {
      if (!name.empty() && !given.contains(name)) words.push_back({std::string(name)});
    }
  }
  Suggestions suggestions = Matching(words, start.substr(kept.size()));
  suggestions.kept = kept;
  return suggestions;
}

// Reads only the registry, so a key press wakes no agent and touches no network.
Suggestions Targets(std::string_view start) {
  if (start.starts_with('@')) return {.kind = Suggestions::kFiles, .kept = "@"};
  Words words = {{"local", "Your processes on this machine"},
                 {"k8s:", "NAMESPACE/SELECTOR"},
                 {"slurm:", "JOB"},
                 {"dns:", "NAME:PORT"}};
  for (const local::Registration& agent : local::ListAgents(local::RuntimeFolder())) {
    if (agent.key == local::ProcessKey(agent.pid)) words.push_back({absl::StrCat("pid:", agent.pid), agent.command});
    // A shell would take an IPv6 address's brackets for a pattern.
    if (!agent.listen.empty() && agent.network == local::NamespaceId("net") &&
        agent.listen.find_first_not_of("0123456789.:") == std::string::npos) {
      words.push_back({agent.listen, agent.command});
    }
  }
  return Matching(words, start);
}

// The words of "a, b or c", if that is the whole help or all that follows its colon, short of a remark in brackets.
Words Choices(std::string_view help) {
  help = help.substr(0, help.find(" ("));
  if (const size_t colon = help.rfind(": "); colon != std::string_view::npos) help.remove_prefix(colon + 2);
  const std::string list = absl::StrReplaceAll(help, {{" or ", ","}, {", ", ","}});
  if (list.find(',') == std::string::npos ||
      list.find_first_not_of("abcdefghijklmnopqrstuvwxyz0123456789_,") != std::string::npos) {
    return {};
  }
  Words words;
  for (const std::string_view word : absl::StrSplit(list, ',')) words.push_back({std::string(word)});
  return words;
}

Suggestions Values(const Option& option, std::string_view start) {
  const std::string& kind = IsPositional(option) ? option.name : option.value;
  if (option.name == "--sources") return Sources(start);
  if (kind == "TARGET") return Targets(start);
  if (kind == "DIR") return {.kind = Suggestions::kFolders};
  if (const Words choices = Choices(option.help); !choices.empty()) return Matching(choices, start);
  if (kind == "FILE" || (IsPositional(option) && kind != "SQL")) return {.kind = Suggestions::kFiles};
  return {};
}

const Option* FindOption(const Command& command, std::string_view name) {
  const auto option = std::ranges::find(command.options, name, &Option::name);
  return option != command.options.end() && !IsPositional(*option) ? &*option : nullptr;
}

// The argument that follows `count` others, or null if the command takes no more.
const Option* FindPositional(const Command& command, size_t count) {
  for (const Option& option : command.options) {
    if (IsPositional(option) && (option.repeated || count-- == 0)) return &option;
  }
  return nullptr;
}

Suggestions Options(const Command& command, const std::set<const Option*>& given, std::string_view start) {
  if (const size_t equals = start.find('='); equals != std::string_view::npos) {
    const Option* option = FindOption(command, start.substr(0, equals));
    if (option == nullptr || option->value.empty()) return {};
    Suggestions suggestions = Values(*option, start.substr(equals + 1));
    suggestions.kept.insert(0, start.substr(0, equals + 1));
    return suggestions;
  }
  Words words = {{"--help", "Describe the command"}};
  for (const Option& option : command.options) {
    if (!IsPositional(option) && (option.repeated || !given.contains(&option))) {
      words.push_back({option.name, option.help});
    }
  }
  return Matching(words, start);
}

Suggestions Within(const Command& command, std::span<const std::string> typed) {
  const size_t last = typed.size() - 1;
  std::set<const Option*> given;
  size_t positionals = 0;
  bool options_ended = false;
  for (size_t at = 1; at < last; ++at) {
    const std::string_view word = typed[at];
    if (options_ended || !word.starts_with('-')) {
      if (!command.trailing.empty()) return {.kind = Suggestions::kProgram, .program = at};
      ++positionals;
    } else if (word == "--") {
      options_ended = true;
    } else if (const Option* option = FindOption(command, word.substr(0, word.find('=')))) {
      given.insert(option);
      if (!option->value.empty() && word == option->name && ++at == last) return Values(*option, typed[last]);
    }
  }
  const std::string& start = typed[last];
  if (!options_ended && start.starts_with('-')) return Options(command, given, start);
  if (!command.trailing.empty()) return {.kind = Suggestions::kProgram, .program = last};
  if (const Option* positional = FindPositional(command, positionals)) return Values(*positional, start);
  return options_ended ? Suggestions() : Options(command, given, start);
}

}  // namespace

Suggestions Suggest(const std::vector<Command>& commands, std::span<const std::string> typed) {
  if (typed.empty()) return {};
  if (typed.size() == 1 && typed[0].starts_with('-')) {
    return Matching({{"--help", "List the commands"},
                     {"--prefix", "Print the folder of this installation"},
                     {"--version", "Print the version"}},
                    typed[0]);
  }
  if (typed.size() == 1 || (typed.size() == 2 && typed[0] == "help")) {
    Words words;
    for (const Command& command : commands) words.push_back({command.name, command.summary});
    return Matching(words, typed.back());
  }
  const auto command = std::ranges::find(commands, typed[0], &Command::name);
  return command != commands.end() ? Within(*command, typed) : Suggestions();
}

}  // namespace fleetprof::cli
