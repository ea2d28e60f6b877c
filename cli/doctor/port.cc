#include "cli/doctor/port.h"

#include <netdb.h>
#include <netinet/in.h>
#include <sys/socket.h>
#include <unistd.h>

#include <cerrno>
#include <cstring>
#include <map>
#include <memory>

#include "absl/cleanup/cleanup.h"
#include "absl/strings/str_cat.h"
#include "cli/doctor/certificate.h"
#include "cli/doctor/process.h"
#include "local/registry.h"

namespace fleetprof::cli {
namespace {

using absl::StrCat;

constexpr size_t kMostCauses = 3;

// Only an address of this machine's can be bound.
bool IsOwn(const addrinfo& address) {
  sockaddr_storage any_port{};
  std::memcpy(&any_port, address.ai_addr, address.ai_addrlen);
  reinterpret_cast<sockaddr_in&>(any_port).sin_port = 0;  // IPv6 has it in the same place.
  const int probe = socket(address.ai_family, SOCK_DGRAM | SOCK_CLOEXEC, 0);
  const bool is_own = bind(probe, reinterpret_cast<sockaddr*>(&any_port), address.ai_addrlen) == 0;
  close(probe);
  return is_own;
}

// What each agent on this machine does in place of listening there.
std::vector<std::string> ExplainOwnAgents(int port) {
  std::map<std::string, int64_t> causes;  // With the first process of which it is true.
  for (const local::Registration& agent : local::ListAgents(local::RuntimeFolder())) {
    const std::optional<local::Settings> settings =
        agent.key == local::ProcessKey(agent.pid) ? SettingsOf(agent.pid) : std::nullopt;
    std::string cause = "has no port. Use that target, or start it with `fleetprof run --listen ADDRESS`.";
    if (settings && !settings->why_not_listening.empty()) {
      cause = StrCat("refused its FLEETPROF_LISTEN: ", settings->why_not_listening, ".");
    } else if (!agent.listen.empty() && agent.network != local::NamespaceId("net")) {
      cause = StrCat("listens on ", agent.listen,
                     " in another network namespace. Use that target, or its container's address or a forwarded port.");
    } else if (!agent.listen.empty()) {
      cause = StrCat("listens on ", agent.listen, ". Use that address",
                     agent.listen.ends_with(StrCat(":", port)) ? ", or have it listen on 0.0.0.0 with TLS." : ".");
    }
    causes.emplace(std::move(cause), agent.pid);
  }
  if (causes.empty())
    return {"no process of this user on this machine has an agent. `fleetprof doctor pid:N` says why."};
  std::vector<std::string> texts;
  for (const auto& [cause, pid] : causes) {
    if (texts.size() < kMostCauses) texts.push_back(StrCat("the agent in pid:", pid, " ", cause));
  }
  return texts;
}

std::string ExplainRemote(int error, int port) {
  if (error == ECONNREFUSED) {
    return StrCat("the host is up, and turns port ", port, " away. An agent that listens on 127.0.0.1 or on :", port,
                  " serves only its own host: forward the port with ssh or kubectl, or have it listen on 0.0.0.0:",
                  port, " with TLS.");
  }
  if (error == EINPROGRESS || error == ETIMEDOUT) {
    return StrCat(
        "nothing comes back, not even a refusal. The host is down, or a firewall, a security group or a "
        "NetworkPolicy drops the packets: allow TCP port ",
        port, " from here.");
  }
  return StrCat("this machine cannot reach the host (", std::strerror(error),
                "). Check the address and the route to it, or forward the port with ssh or kubectl.");
}

std::string ExplainSilence(int port) {
  for (const local::Registration& agent : local::ListAgents(local::RuntimeFolder())) {
    if (agent.listen.ends_with(StrCat(":", port)) && IsStopped(agent.pid))
      return StrCat("pid:", agent.pid, " has the port, and is stopped. Detach its debugger, or `kill -CONT` it.");
  }
  return "";
}

}  // namespace

std::vector<std::string> ExplainAddress(const std::string& host, int port, const client::CredentialOptions& credentials,
                                        absl::Duration timeout) {
  const addrinfo hints{.ai_socktype = SOCK_STREAM};
  addrinfo* found = nullptr;
  if (getaddrinfo(host.c_str(), StrCat(port).c_str(), &hints, &found) != 0) return {};
  const std::unique_ptr<addrinfo, void (*)(addrinfo*)> addresses(found, freeaddrinfo);

  int error = 0;
  for (const addrinfo* address = found; address != nullptr; address = address->ai_next) {
    const int connection = socket(address->ai_family, SOCK_STREAM | SOCK_CLOEXEC, 0);
    const absl::Cleanup closer = [connection] { close(connection); };
    const timeval limit = absl::ToTimeval(timeout);
    for (const int option : {SO_SNDTIMEO, SO_RCVTIMEO})
      setsockopt(connection, SOL_SOCKET, option, &limit, sizeof limit);
    if (connect(connection, address->ai_addr, address->ai_addrlen) != 0) {
      if (error == 0) error = errno;
      continue;
    }
    if (std::string stopped = IsOwn(*address) ? ExplainSilence(port) : ""; !stopped.empty())
      return {std::move(stopped)};
    return ExplainHandshake(connection, host, credentials);
  }
  if (error == ECONNREFUSED && IsOwn(*found)) return ExplainOwnAgents(port);
  return {ExplainRemote(error, port)};
}

}  // namespace fleetprof::cli
