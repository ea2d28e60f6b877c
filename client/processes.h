// Finds the processes that targets stand for, and asks each for its status.
//
//   for (const Process& process : FindProcesses(*ParseTargets({"gpu-7:9012", "local"}), absl::Seconds(30))) {
//     if (process.agent) Show(process.name, process.status.identity);
//   }
#ifndef FLEETPROF_CLIENT_PROCESSES_H_
#define FLEETPROF_CLIENT_PROCESSES_H_

#include <optional>
#include <string>
#include <vector>

#include "absl/status/status.h"
#include "absl/time/time.h"
#include "client/agent_client.h"
#include "client/channel.h"
#include "client/target.h"

namespace fleetprof::client {

// Exactly one of `error`, `agent` and `xprof_server` is set.
struct Process {
  std::string target;    // The target through which it was found.
  std::string endpoint;  // The narrowest target that reaches it: "pid:12" where `target` is "local".
  std::string name;      // For messages: the endpoint, with the pid if others share that.

  absl::Status error;
  std::optional<AgentClient> agent;
  std::optional<Channel> xprof_server;

  AgentStatus status;  // Of an agent, when it was found.
};

// Asks all targets at once. Each gives at least one entry, which may be an error, unless its processes were all found
// through earlier targets: none is listed twice. `timeout` applies to these calls and to all later ones.
std::vector<Process> FindProcesses(const std::vector<Target>& targets, absl::Duration timeout);

}  // namespace fleetprof::client

#endif  // FLEETPROF_CLIENT_PROCESSES_H_
