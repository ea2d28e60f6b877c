#include "cli/doctor/program.h"

#include <elf.h>
#include <sys/stat.h>
#include <sys/xattr.h>
#include <unistd.h>

#include <array>
#include <cerrno>
#include <cstring>
#include <fstream>
#include <vector>

#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_split.h"
#include "local/settings.h"

namespace fleetprof::cli {
namespace {

using Result = absl::StatusOr<std::optional<Obstacle>>;

constexpr int kDeepestScript = 5;

std::string FindInPath(const std::string& command) {
  const char* const path = local::GetVariable("PATH");
  if (absl::StrContains(command, '/')) return command;
  for (const std::string_view folder : absl::StrSplit(path != nullptr ? path : "/bin:/usr/bin", ':')) {
    std::string file = absl::StrCat(folder.empty() ? "." : folder, "/", command);
    if (struct stat found{};
        stat(file.c_str(), &found) == 0 && S_ISREG(found.st_mode) && access(file.c_str(), X_OK) == 0)
      return file;
  }
  return "";
}

template <typename T>
bool ReadAt(std::ifstream& file, uint64_t offset, T& value) {
  file.clear();
  file.seekg(static_cast<std::streamoff>(offset)).read(reinterpret_cast<char*>(&value), sizeof value);
  return file.gcount() == sizeof value;
}

// The dynamic linker that it names, or "".
std::string LinkerOf(std::ifstream& file, const Elf64_Ehdr& header) {
  Elf64_Phdr segment{};
  for (uint64_t i = 0; i < header.e_phnum && ReadAt(file, header.e_phoff + i * header.e_phentsize, segment); ++i) {
    if (segment.p_type != PT_INTERP) continue;
    std::array<char, 1024> name{};
    ReadAt(file, segment.p_offset, name);
    return {name.data(), strnlen(name.data(), name.size())};
  }
  return "";
}

bool GainsPrivileges(const std::string& path, const struct stat& status) {
  return ((status.st_mode & S_ISUID) != 0 && status.st_uid != getuid()) ||
         ((status.st_mode & S_ISGID) != 0 && status.st_gid != getgid()) ||
         (getuid() != 0 && getxattr(path.c_str(), "security.capability", nullptr, 0) > 0);
}

Result Inspect(const std::string& command, int depth) {
  const std::string path = FindInPath(command);
  if (path.empty()) return absl::NotFoundError(absl::StrCat("there is no ", command, " in PATH"));
  struct stat status{};
  if (stat(path.c_str(), &status) != 0) return absl::ErrnoToStatus(errno, "cannot read " + path);
  if (!S_ISREG(status.st_mode)) return absl::InvalidArgumentError(path + " is not a program");
  std::ifstream file(path, std::ios::binary);
  if (!file) return absl::ErrnoToStatus(errno, "cannot read " + path);

  std::array<char, 256> head{};
  ReadAt(file, 0, head);
  if (std::string_view line(head.data(), strnlen(head.data(), head.size())); line.starts_with("#!")) {
    const std::vector<std::string> words =
        absl::StrSplit(line.substr(2, line.find('\n') - 2), absl::ByAnyChar(" \t"), absl::SkipEmpty());
    if (words.empty() || depth == kDeepestScript) return absl::InvalidArgumentError(path + " names no interpreter");
    const bool is_through_env = words[0].ends_with("/env") && words.size() > 1 && !words[1].starts_with('-');
    const std::string& interpreter = words[is_through_env ? 1 : 0];
    Result result = Inspect(interpreter, depth + 1);
    if (result.ok() && *result) (*result)->text = absl::StrCat("is run by ", interpreter, ", which ", (*result)->text);
    return result;
  }

  Elf64_Ehdr header{};
  if (!ReadAt(file, 0, header) || std::memcmp(header.e_ident, ELFMAG, SELFMAG) != 0)
    return absl::InvalidArgumentError(path + " is neither a program nor a script");
  if (header.e_ident[EI_CLASS] != ELFCLASS64 || header.e_machine != EM_X86_64)
    return Obstacle{"is not built for x86-64, and the agent is built for nothing else."};
  const std::string linker = LinkerOf(file, header);
  if (linker.empty()) {
    return Obstacle{
        "is linked statically, so it loads no library, and no agent. Link it dynamically: without -static, or for Go "
        "with -ldflags=-linkmode=external."};
  }
  if (absl::StrContains(linker, "ld-musl")) {
    return Obstacle{
        "is built for musl, as on Alpine, and the agent needs glibc 2.28 or later. Build it on an image with glibc, "
        "such as Debian's.",
        /*is_fatal=*/true};
  }
  if (GainsPrivileges(path, status)) {
    return Obstacle{
        "gains privileges as it starts (setuid, setgid or file capabilities), and no agent runs in such a program. "
        "Give "
        "the privileges to its parent instead, as with systemd's AmbientCapabilities."};
  }
  return std::nullopt;
}

}  // namespace

Result InspectProgram(const std::string& command) { return Inspect(command, 0); }

}  // namespace fleetprof::cli
