#include "cli/doctor/process.h"

#include <sys/stat.h>
#include <unistd.h>

#include <filesystem>
#include <fstream>
#include <map>
#include <vector>

#include "absl/strings/match.h"
#include "absl/strings/numbers.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "absl/strings/str_split.h"
#include "cli/doctor/program.h"
#include "cli/installation.h"
#include "local/registry.h"

namespace fleetprof::cli {
namespace {

using absl::StrCat;
using Variables = std::map<std::string, std::string>;

constexpr size_t kMostChildrenNamed = 8;

std::string ProcFile(int64_t pid, std::string_view name) { return StrCat("/proc/", pid, "/", name); }

// Empty too if the process has written its title over them.
Variables VariablesOf(int64_t pid) {
  Variables variables;
  std::ifstream file(ProcFile(pid, "environ"));
  for (std::string entry; std::getline(file, entry, '\0');) {
    if (absl::StrContains(entry, '=')) variables.insert(absl::StrSplit(entry, absl::MaxSplits('=', 1)));
  }
  return variables;
}

// The first word of a line of /proc/PID/status.
std::string StatusField(int64_t pid, std::string_view name) {
  for (const std::string_view line : absl::StrSplit(local::ReadSmallFile(ProcFile(pid, "status")), '\n')) {
    const std::vector<std::string> words = absl::StrSplit(line, absl::ByAnyChar(":\t "), absl::SkipEmpty());
    if (words.size() > 1 && words[0] == name) return words[1];
  }
  return "";
}

int64_t ParentOf(int64_t pid) {
  int64_t parent = 0;
  return absl::SimpleAtoi(StatusField(pid, "PPid"), &parent) ? parent : 0;
}

bool HasMapped(int64_t pid, std::string_view file_name) {
  std::ifstream maps(ProcFile(pid, "maps"));
  for (std::string line; std::getline(maps, line);) {
    if (absl::StrContains(line, file_name)) return true;
  }
  return false;
}

bool HasAgentThread(int64_t pid) {
  std::error_code error;
  std::filesystem::directory_iterator task(ProcFile(pid, "task"), error);
  for (; task != std::filesystem::directory_iterator(); task.increment(error)) {
    if (local::ReadSmallFile(task->path() / "comm").starts_with("fleetprof-")) return true;
  }
  return false;
}

// " Its descendants have agents: pid:12, pid:13.", or "".
std::string NameDescendants(int64_t pid) {
  std::vector<std::string> targets;
  for (const local::Registration& agent : local::ListAgents(local::RuntimeFolder())) {
    int64_t ancestor = agent.key == local::ProcessKey(agent.pid) ? agent.pid : 0;
    while (ancestor > 1 && ancestor != pid) ancestor = ParentOf(ancestor);
    if (ancestor == pid && targets.size() < kMostChildrenNamed) targets.push_back(StrCat("pid:", agent.pid));
  }
  return targets.empty() ? "" : StrCat(" Its descendants have agents: ", absl::StrJoin(targets, ", "), ".");
}

std::string ExplainNotLoaded(int64_t pid, Variables& variables) {
  for (const std::string_view entry : absl::StrSplit(variables["LD_PRELOAD"], absl::ByAnyChar(": "))) {
    if (!absl::StrContains(entry, kAgentFile)) continue;
    const std::string file = ProcFile(pid, StrCat(entry.starts_with('/') ? "root" : "cwd/", entry));
    if (absl::StrContains(entry, '/') && access(file.c_str(), R_OK) != 0) {
      return StrCat("its LD_PRELOAD names ", entry,
                    ", which is not there. Correct the path, or mount the agent's folder in its container.");
    }
    return StrCat("its LD_PRELOAD names ", entry, ", which it did not load. The first lines of its stderr say why.");
  }
  const std::string parent =
      HasMapped(ParentOf(pid), kAgentFile)
          ? " Its parent has the agent, but did not pass LD_PRELOAD on, as sudo and `env -i` do not."
          : "";
  return StrCat("the agent was not loaded, and cannot be added to a process that runs.", parent,
                " Start it with `fleetprof run -- COMMAND`, or `import fleetprof` in Python.");
}

std::string ExplainNotFound(int64_t pid, Variables& variables) {
  if (!HasAgentThread(pid)) {
    if (const auto follow = local::ParseSwitch(variables["FLEETPROF_FOLLOW_FORK"]); follow && !follow.value)
      return "its agent is not running, as in any child forked under FLEETPROF_FOLLOW_FORK=0. Drop --no-follow-fork.";
    return "its agent is not running. It leaves shells and launchers such as env alone, so name the program that this "
           "one started. Of any other cause, the process's stderr tells.";
  }
  const std::string& chosen = variables["FLEETPROF_RUNTIME_DIR"];
  const std::string usual = "/fleetprof-" + StatusField(pid, "Uid");
  struct stat own{};
  stat(local::RuntimeFolder().c_str(), &own);
  for (const std::string& folder :
       chosen.empty() ? std::vector{"/dev/shm" + usual, "/tmp" + usual} : std::vector{chosen}) {
    // This leads into its container, if it has one.
    const std::string through_root = ProcFile(pid, StrCat(folder.starts_with('/') ? "root" : "cwd/", folder));
    struct stat its{}, direct{};
    const auto is_its = [&](const struct stat& other) {
      return other.st_dev == its.st_dev && other.st_ino == its.st_ino;
    };
    if (stat(through_root.c_str(), &its) != 0 || is_its(own) || local::ListAgents(through_root).empty()) continue;
    if (stat(folder.c_str(), &direct) == 0 && is_its(direct))
      return StrCat("its agent is registered in another folder. Set FLEETPROF_RUNTIME_DIR=", folder,
                    " for this command.");
    return StrCat("its agent is registered inside its container. Set FLEETPROF_RUNTIME_DIR=", through_root,
                  " for this command, and use the target `local`.");
  }
  return StrCat("its agent runs, but is not registered in ", local::RuntimeFolder(),
                ". It uses another FLEETPROF_RUNTIME_DIR, its stderr says why it could not register, or its files have "
                "been removed. Use its --listen address, or restart it.");
}

}  // namespace

std::string ExplainMissingAgent(int64_t pid) {
  const absl::StatusOr<std::optional<Obstacle>> obstacle = InspectProgram(ProcFile(pid, "exe"));
  if (!obstacle.ok()) return "";
  Variables variables = VariablesOf(pid);
  std::error_code ignored;
  const std::string program = std::filesystem::read_symlink(ProcFile(pid, "exe"), ignored);
  const std::string cause = *obstacle                    ? StrCat(program, " ", (*obstacle)->text)
                            : HasMapped(pid, kAgentFile) ? ExplainNotFound(pid, variables)
                                                         : ExplainNotLoaded(pid, variables);
  return cause + NameDescendants(pid);
}

std::optional<local::Settings> SettingsOf(int64_t pid) {
  const Variables variables = VariablesOf(pid);
  if (variables.empty()) return std::nullopt;
  return local::ReadSettings([&](const char* name) {
    const auto found = variables.find(name);
    return found != variables.end() ? found->second.c_str() : nullptr;
  });
}

bool IsStopped(int64_t pid) { return absl::EqualsIgnoreCase(StatusField(pid, "State"), "T"); }

}  // namespace fleetprof::cli
