#include "local/registry.h"

#include <dirent.h>
#include <fcntl.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <cerrno>
#include <cstdio>
#include <cstdlib>
#include <cstring>
#include <ctime>
#include <tuple>

#include "local/settings.h"

namespace fleetprof::local {
namespace {

constexpr std::string_view kSocketSuffix = ".sock";
constexpr std::string_view kRecordSuffix = ".agent";

std::string FilePath(const std::string& folder, std::string_view key, std::string_view suffix) {
  return std::string(folder).append("/").append(key).append(suffix);
}

// A record is lines of NAME=VALUE. Readers skip names that they do not know.
std::string Line(std::string_view name, std::string value) {
  std::ranges::replace(value, '\n', ' ');
  return std::string(name).append("=").append(value).append("\n");
}

std::string Field(const std::string& record, const std::string& name) {
  const size_t line = record.find("\n" + name + "=");
  if (line == std::string::npos) return "";
  const size_t value = line + name.size() + 2;
  return record.substr(value, record.find('\n', value) - value);
}

// Connecting a datagram socket to a stream socket fails either way, but tells a live one from a leftover file, and
// the listener never notices.
bool IsGone(const std::string& socket_path) {
  sockaddr_un address{};
  if (!UnixAddress(socket_path, address)) return false;
  const int probe = socket(AF_UNIX, SOCK_DGRAM | SOCK_CLOEXEC, 0);
  if (probe < 0) return false;
  const bool gone = connect(probe, reinterpret_cast<const sockaddr*>(&address), sizeof address) != 0 &&
                    (errno == ECONNREFUSED || errno == ENOENT);
  close(probe);
  return gone;
}

bool IsFresh(const std::string& path) {
  struct stat file{};
  return stat(path.c_str(), &file) == 0 && std::abs(time(nullptr) - file.st_mtime) < 5;
}

// In a folder that users share, another user's socket could pose as an agent. Root may look at everybody's.
bool IsStrangers(const std::string& socket_path) {
  struct stat file{};
  return geteuid() != 0 && lstat(socket_path.c_str(), &file) == 0 && file.st_uid != geteuid() && file.st_uid != 0;
}

std::string BaseName(const std::string& path) { return path.substr(path.rfind('/') + 1); }

}  // namespace

std::string RuntimeFolder() {
  if (const char* chosen = GetVariable("FLEETPROF_RUNTIME_DIR"); chosen != nullptr && *chosen != '\0') return chosen;
  // /dev/shm comes first because it stays writable in a pod with a read-only root.
  return std::string(access("/dev/shm", W_OK) == 0 ? "/dev/shm" : "/tmp") + "/fleetprof-" + std::to_string(geteuid());
}

std::string PrepareRuntimeFolder(const std::string& folder) {
  for (size_t slash = folder.find('/', 1); slash != std::string::npos; slash = folder.find('/', slash + 1)) {
    mkdir(folder.substr(0, slash).c_str(), 0755);
  }
  if (mkdir(folder.c_str(), 0700) != 0 && errno != EEXIST) return std::strerror(errno);
  struct stat link{};
  struct stat status{};
  if (lstat(folder.c_str(), &link) != 0 || stat(folder.c_str(), &status) != 0) return std::strerror(errno);
  if (!S_ISDIR(status.st_mode)) return "it is not a folder";
  // Whoever controls the folder could pose as an agent. Root's is fine: a pod's shared volume is root's.
  for (const uid_t owner : {link.st_uid, status.st_uid}) {
    if (owner != geteuid() && owner != 0) return "it belongs to another user";
  }
  return "";
}

std::string NamespaceId(const char* kind) {
  struct stat status{};
  return stat((std::string("/proc/self/ns/") + kind).c_str(), &status) == 0 ? std::to_string(status.st_ino) : "0";
}

std::string ProcessKey(int64_t pid) { return std::to_string(pid) + "-" + NamespaceId("pid"); }

std::string SocketPath(const std::string& folder, std::string_view key) { return FilePath(folder, key, kSocketSuffix); }

std::string BudgetPath(const std::string& folder, std::string_view key) { return FilePath(folder, key, ".budget"); }

bool Register(const std::string& folder, const Registration& agent) {
  const std::string record = Line("format", "1") + Line("pid", std::to_string(agent.pid)) +
                             Line("command", agent.command) + Line("listen", agent.listen) +
                             Line("network", agent.network) + Line("version", agent.version);
  const std::string draft = FilePath(folder, agent.key, ".draft");
  const int fd = open(draft.c_str(), O_WRONLY | O_CREAT | O_TRUNC | O_NOFOLLOW | O_CLOEXEC, 0600);
  if (fd < 0) return false;
  const bool written = write(fd, record.data(), record.size()) == static_cast<ssize_t>(record.size());
  const bool done = written && rename(draft.c_str(), FilePath(folder, agent.key, kRecordSuffix).c_str()) == 0;
  const int error = errno;
  close(fd);
  if (!done) unlink(draft.c_str());
  errno = error;
  return done;
}

void Unregister(const std::string& folder, std::string_view key) {
  unlink(FilePath(folder, key, kRecordSuffix).c_str());
  unlink(BudgetPath(folder, key).c_str());
  unlink(SocketPath(folder, key).c_str());
}

std::vector<Registration> ListAgents(const std::string& folder) {
  std::vector<Registration> agents;
  DIR* listing = opendir(folder.c_str());
  if (listing == nullptr) return agents;
  while (const dirent* entry = readdir(listing)) {
    std::string_view key = entry->d_name;
    if (!key.ends_with(kRecordSuffix)) continue;
    key.remove_suffix(kRecordSuffix.size());
    const std::string socket_path = SocketPath(folder, key);
    const std::string record_path = FilePath(folder, key, kRecordSuffix);
    if (IsStrangers(socket_path)) continue;
    if (IsGone(socket_path)) {
      // A process keeps its key across exec, so fresh files may be about to come back to life.
      if (!IsFresh(record_path) && !IsFresh(socket_path)) Unregister(folder, key);
      continue;
    }
    const std::string record = ReadSmallFile(record_path);
    if (record.empty()) continue;
    agents.push_back({.key = std::string(key),
                      .pid = std::strtoll(Field(record, "pid").c_str(), nullptr, 10),
                      .command = Field(record, "command"),
                      .listen = Field(record, "listen"),
                      .network = Field(record, "network"),
                      .version = Field(record, "version"),
                      .socket_path = socket_path});
  }
  closedir(listing);
  std::ranges::sort(agents, {}, [](const Registration& agent) { return std::tie(agent.pid, agent.key); });
  return agents;
}

bool UnixAddress(const std::string& path, sockaddr_un& address) {
  address = {.sun_family = AF_UNIX};
  if (path.size() >= sizeof address.sun_path) return false;
  path.copy(address.sun_path, path.size());
  return true;
}

std::string DescribeCommand(const std::vector<std::string>& arguments) {
  if (arguments.empty()) return "";
  // A process title replaces all the arguments with one string, which may hold slashes of its own.
  const std::string& first = arguments.front();
  std::string program = BaseName(first.substr(0, first.find(' ')));
  // Only an interpreter's options are known. Of "python-lsp --key X", X would be taken for a script.
  if (!program.starts_with("python") || program.find_first_not_of("0123456789.dmtw", 6) != std::string::npos)
    return program;
  for (size_t i = 1; i < arguments.size(); ++i) {
    const std::string& argument = arguments[i];
    if (argument == "-") return program + " -";
    if (!argument.starts_with('-')) return program + " " + BaseName(argument);
    if (argument.starts_with("--")) continue;
    // Options cluster, as in -um or -Bc, and the first that takes a value ends the cluster.
    const size_t valued = argument.find_first_of("cmWX");
    if (valued == std::string::npos) continue;
    if (argument[valued] == 'c') return program + " -c";
    std::string value = argument.substr(valued + 1);
    if (value.empty() && i + 1 < arguments.size()) value = arguments[++i];
    if (argument[valued] == 'm') return program.append(" -m ").append(value);
  }
  return program;
}

std::string OwnCommand() {
  const std::string line = ReadSmallFile("/proc/self/cmdline");
  std::vector<std::string> arguments;
  for (size_t at = 0; at < line.size(); at += arguments.back().size() + 1) arguments.emplace_back(line.c_str() + at);
  return arguments.empty() ? program_invocation_short_name : DescribeCommand(arguments);
}

std::string ReadSmallFile(const std::string& path) {
  std::string content;
  const int fd = open(path.c_str(), O_RDONLY | O_CLOEXEC);
  if (fd < 0) return content;
  std::array<char, 1024> block{};
  while (content.size() < 65536) {
    const ssize_t size = read(fd, block.data(), block.size());
    if (size < 0 && errno == EINTR) continue;
    if (size <= 0) break;
    content.append(block.data(), static_cast<size_t>(size));
  }
  close(fd);
  return content;
}

}  // namespace fleetprof::local
