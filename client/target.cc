#include "client/target.h"

#include <arpa/inet.h>
#include <signal.h>
#include <unistd.h>

#include <algorithm>
#include <cerrno>
#include <cstring>
#include <fstream>
#include <set>

#include "absl/strings/ascii.h"
#include "absl/strings/match.h"
#include "absl/strings/numbers.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_split.h"
#include "absl/strings/strip.h"
#include "local/settings.h"

namespace fleetprof::client {
namespace {

absl::Status NotATarget(std::string_view word, std::string_view advice) {
  return absl::InvalidArgumentError(absl::StrCat("'", word.substr(0, 200), "' is not a target: ", advice));
}

// 0 unless `text` is a number from 1 to `most`.
int ParsePositive(std::string_view text, int most) {
  int number = 0;
  const bool valid = std::ranges::all_of(text, absl::ascii_isdigit) && absl::SimpleAtoi(text, &number);
  return valid && number <= most ? number : 0;
}

bool IsHostName(std::string_view host) {
  return std::ranges::all_of(host, [](char c) { return absl::ascii_isalnum(c) || c == '.' || c == '-' || c == '_'; });
}

absl::StatusOr<Target> ParseTarget(std::string_view word) {
  Target target{.text = std::string(word)};
  if (word == "local") {
    target.kind = Target::Kind::kLocal;
    return target;
  }
  if (word.starts_with("pid:")) {
    target.kind = Target::Kind::kPid;
    target.pid = ParsePositive(word.substr(4), INT32_MAX);
    if (target.pid == 0) return NotATarget(word, "a process id must follow pid:, as in pid:4711");
    return target;
  }
  if (ParsePositive(word, INT32_MAX) != 0) {
    return NotATarget(word, absl::StrCat("write pid:", word, " for a process, or localhost:", word, " for a port"));
  }
  constexpr std::string_view kForms = "write HOST:PORT, [IPV6]:PORT, pid:N, local or @FILE";
  const size_t colon = word.rfind(':');
  if (colon == std::string_view::npos) return NotATarget(word, kForms);
  const std::string_view host = word.substr(0, colon);
  if (host.starts_with('[') && host.ends_with(']')) {
    target.host = host.substr(1, host.size() - 2);
    if (in6_addr address{}; inet_pton(AF_INET6, target.host.c_str(), &address) != 1) return NotATarget(word, kForms);
  } else if (IsHostName(host)) {
    target.host = host.empty() ? "127.0.0.1" : host;
  } else {
    return NotATarget(word, kForms);
  }
  target.port = ParsePositive(word.substr(colon + 1), 65535);
  if (target.port == 0) return NotATarget(word, "a port is a number from 1 to 65535");
  return target;
}

absl::Status ReadTargetFile(const std::string& path, std::vector<Target>& targets) {
  std::ifstream file(path);
  const size_t before = targets.size();
  std::string line;
  for (int number = 1; std::getline(file, line); ++number) {
    std::string_view text = absl::StripPrefix(line, "\xEF\xBB\xBF");
    text = text.substr(0, text.find('#'));
    for (const std::string_view word : absl::StrSplit(text, absl::ByAnyChar(" \t\r"), absl::SkipEmpty())) {
      absl::StatusOr<Target> target =
          word.starts_with('@') ? NotATarget(word, "a file cannot name another file") : ParseTarget(word);
      if (!target.ok())
        return absl::InvalidArgumentError(absl::StrCat(path, ":", number, ": ", target.status().message()));
      targets.push_back(*std::move(target));
    }
  }
  if (!file.eof()) {
    return absl::InvalidArgumentError(absl::StrCat("cannot read the targets in '", path, "': ", std::strerror(errno)));
  }
  if (targets.size() == before) return absl::InvalidArgumentError(absl::StrCat("there are no targets in ", path));
  return absl::OkStatus();
}

Endpoint AddressEndpoint(const Target& target) {
  Endpoint endpoint{.name = target.text};
  in_addr v4{};
  in6_addr v6{};
  if (inet_pton(AF_INET, target.host.c_str(), &v4) == 1) {
    endpoint.uri = absl::StrCat("ipv4:", target.host, ":", target.port);
    endpoint.same_machine = ntohl(v4.s_addr) >> 24 == 127 || v4.s_addr == INADDR_ANY;
  } else if (inet_pton(AF_INET6, target.host.c_str(), &v6) == 1) {
    endpoint.uri = absl::StrCat("ipv6:[", target.host, "]:", target.port);
    endpoint.same_machine = IN6_IS_ADDR_LOOPBACK(&v6) || IN6_IS_ADDR_UNSPECIFIED(&v6);
  } else {
    endpoint.uri = absl::StrCat("dns:///", target.host, ":", target.port);
    endpoint.same_machine = absl::EqualsIgnoreCase(target.host, "localhost");
  }
  return endpoint;
}

Endpoint SocketEndpoint(const local::Registration& agent) {
  Endpoint endpoint{.name = absl::StrCat("pid:", agent.pid), .uri = "unix:", .same_machine = true};
  for (const char c : agent.socket_path) {
    // In a URI, a second slash at the start would begin a host's name.
    if (c == '/' && endpoint.uri.ends_with('/')) continue;
    if (absl::ascii_isalnum(c) || c == '/' || c == '.' || c == '-') {
      endpoint.uri += c;
    } else {
      absl::StrAppend(&endpoint.uri, "%", absl::Hex(static_cast<unsigned char>(c), absl::kZeroPad2));
    }
  }
  return endpoint;
}

absl::StatusOr<std::vector<Endpoint>> FindPid(int64_t pid, const std::vector<local::Registration>& agents) {
  // Containers that share the folder may each have this pid. The caller's own namespace comes first.
  const std::string own_key = local::ProcessKey(pid);
  std::vector<Endpoint> found;
  for (const local::Registration& agent : agents) {
    if (agent.key == own_key) return std::vector{SocketEndpoint(agent)};
    if (agent.pid == pid) found.push_back(SocketEndpoint(agent));
  }
  if (found.size() == 1) return found;
  if (!found.empty()) {
    return absl::NotFoundError(
        "several containers have a process with this id. Use the target `local`, or an address.");
  }
  const int error = kill(static_cast<pid_t>(pid), 0) == 0 ? 0 : errno;
  if (error == ESRCH)
    return absl::NotFoundError("there is no such process. `fleetprof list` shows those with an agent.");
  if (error == EPERM) return absl::NotFoundError("the process belongs to another user. Run fleetprof as that user.");
  return absl::NotFoundError(absl::StrCat("the process has no agent in ", local::RuntimeFolder(),
                                          ". Start it with `fleetprof run -- COMMAND`; if you did, use its user and "
                                          "its FLEETPROF_RUNTIME_DIR."));
}

}  // namespace

absl::StatusOr<std::vector<Target>> ParseTargets(const std::vector<std::string>& words) {
  std::vector<Target> targets;
  for (const std::string& word : words) {
    if (word.starts_with('@')) {
      if (absl::Status read = ReadTargetFile(word.substr(1), targets); !read.ok()) return read;
      continue;
    }
    absl::StatusOr<Target> target = ParseTarget(word);
    if (!target.ok()) return target.status();
    targets.push_back(*std::move(target));
  }
  std::set<std::string> seen;
  std::erase_if(targets, [&](const Target& target) { return !seen.insert(target.text).second; });
  return targets;
}

absl::StatusOr<std::vector<local::Registration>> LocalAgents() {
  const std::string folder = local::RuntimeFolder();
  // Anybody can make a folder under the default name and pose as an agent. One that the user chose is trusted.
  const char* chosen = local::GetVariable("FLEETPROF_RUNTIME_DIR");
  if ((chosen == nullptr || *chosen == '\0') && access(folder.c_str(), F_OK) == 0) {
    if (const std::string problem = local::PrepareRuntimeFolder(folder); !problem.empty()) {
      return absl::PermissionDeniedError(
          absl::StrCat("cannot use ", folder, ": ", problem, ". Set FLEETPROF_RUNTIME_DIR, here and for the program."));
    }
  }
  if (access(folder.c_str(), R_OK | X_OK) != 0 && errno != ENOENT) {
    return absl::ErrnoToStatus(errno, absl::StrCat("cannot read the runtime folder ", folder));
  }
  return local::ListAgents(folder);
}

absl::StatusOr<std::vector<Endpoint>> Resolve(const Target& target) {
  if (target.kind == Target::Kind::kAddress) return std::vector{AddressEndpoint(target)};
  const absl::StatusOr<std::vector<local::Registration>> agents = LocalAgents();
  if (!agents.ok()) return agents.status();
  if (target.kind == Target::Kind::kPid) return FindPid(target.pid, *agents);
  if (agents->empty()) {
    return absl::NotFoundError(absl::StrCat("no process has an agent in ", local::RuntimeFolder(),
                                            ". Start one with `fleetprof run -- COMMAND`."));
  }
  std::vector<Endpoint> endpoints;
  for (const local::Registration& agent : *agents) endpoints.push_back(SocketEndpoint(agent));
  return endpoints;
}

}  // namespace fleetprof::client
