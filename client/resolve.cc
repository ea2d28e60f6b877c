// Resolve and LocalAgents of client/target.h.
#include <signal.h>
#include <unistd.h>

#include <cerrno>

#include "absl/strings/ascii.h"
#include "absl/strings/str_cat.h"
#include "client/discovery/address.h"
#include "client/discovery/kubernetes.h"
#include "client/discovery/slurm.h"
#include "client/target.h"
#include "local/settings.h"

namespace fleetprof::client {
namespace {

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

absl::StatusOr<std::vector<Endpoint>> Resolve(const Target& target, absl::Duration timeout) {
  if (target.kind == Target::Kind::kAddress) {
    Endpoint endpoint = AddressEndpoint(target.host, target.port);
    endpoint.name = target.text;
    return std::vector{std::move(endpoint)};
  }
  if (target.kind == Target::Kind::kDns) return ResolveDns(target.host, target.port, timeout);
  if (target.kind == Target::Kind::kSlurm) return ResolveSlurm(target.host, target.port, timeout);
  if (target.kind == Target::Kind::kKubernetes) return ResolvePods(target.host, target.selector, timeout);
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
