#include "cli/installation.h"

#include <unistd.h>

#include <cerrno>
#include <cstdlib>
#include <functional>
#include <system_error>
#include <vector>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "absl/strings/str_split.h"
#include "local/registry.h"
#include "local/settings.h"

namespace fleetprof::cli {
namespace {

namespace fs = std::filesystem;

// A dollar sign could begin one of the loader's own variables.
bool FitsPreload(const fs::path& path) { return path.native().find_first_of(" :$") == std::string::npos; }

fs::path OwnPath() {
  std::error_code ignored;
  return fs::read_symlink("/proc/self/exe", ignored);
}

// Links to the whole installation, so that the agent finds its other files beside it.
absl::StatusOr<fs::path> LinkInRuntimeFolder(const fs::path& installation) {
  std::error_code error;
  const fs::path folder = fs::absolute(local::RuntimeFolder(), error);
  fs::path link = folder / absl::StrCat("installation-", absl::Hex(std::hash<std::string>()(installation)));
  std::string problem = FitsPreload(link) ? local::PrepareRuntimeFolder(folder) : "its path is no better";
  if (problem.empty()) {
    fs::create_directory_symlink(installation, link, error);
    std::error_code unreadable;
    if (fs::read_symlink(link, unreadable) == installation) return link;
    problem = error.message();
  }
  return absl::FailedPreconditionError(
      absl::StrCat("LD_PRELOAD cannot hold the path '", installation.native(), "', and no link to it can be made in ",
                   folder.native(), ": ", problem, ". Move fleetprof to a path with no space, colon or dollar sign."));
}

}  // namespace

fs::path InstallationFolder() { return OwnPath().parent_path().parent_path(); }

absl::StatusOr<std::string> PreloadableAgent() {
  const fs::path installation = InstallationFolder();
  const fs::path agent = installation / "lib" / kAgentFile;
  if (access(agent.c_str(), R_OK) != 0) {
    const absl::Status cause = absl::ErrnoToStatus(errno, absl::StrCat("cannot read the agent, ", agent.native()));
    return absl::Status(cause.code(), absl::StrCat(cause.message(), ". Keep bin/ and lib/ together."));
  }
  if (FitsPreload(agent)) return agent.native();
  const absl::StatusOr<fs::path> link = LinkInRuntimeFolder(installation);
  if (!link.ok()) return link.status();
  return (*link / "lib" / kAgentFile).native();
}

std::string WithoutAgent(std::string_view preload) {
  std::vector<std::string_view> libraries = absl::StrSplit(preload, absl::ByAnyChar(" :"), absl::SkipEmpty());
  if (std::erase_if(libraries, [](std::string_view path) { return fs::path(path).filename() == kAgentFile; }) == 0) {
    return std::string(preload);
  }
  return absl::StrJoin(libraries, ":");
}

void RestartWithoutAgent(char** argv) {
  const char* preload = local::GetVariable("LD_PRELOAD");
  if (preload == nullptr) return;
  const std::string others = WithoutAgent(preload);
  if (others == preload) return;
  setenv("LD_PRELOAD", others.c_str(), 1);
  execv(OwnPath().c_str(), argv);
}

}  // namespace fleetprof::cli
