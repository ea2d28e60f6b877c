// Finds the processes that targets stand for, and asks each for its status.
//
//   for (const Process& process : FindProcesses(*ParseTargets({"k8s:prod/app=llm", "local"}), {.sample = 8})) {
//     if (process.agent) Show(process.name, process.status.identity);
//   }
#ifndef FLEETPROF_CLIENT_PROCESSES_H_
#define FLEETPROF_CLIENT_PROCESSES_H_

#include <cstdint>
#include <map>
#include <optional>
#include <stop_token>
#include <string>
#include <vector>

#include "absl/status/status.h"
#include "absl/time/time.h"
#include "client/agent_client.h"
#include "client/channel.h"
#include "client/selection.h"
#include "client/target.h"

namespace fleetprof::client {

// Exactly one of `error`, `agent` and `xprof_server` is set.
struct Process {
  std::string target;    // The target through which it was found.
  std::string endpoint;  // The narrowest target that reaches it: "pid:12" where `target` is "local".
  std::string name;      // For messages: the endpoint, pod or node, with the pid if others share that.

  absl::Status error;
  std::optional<AgentClient> agent;
  std::optional<Channel> xprof_server;

  AgentStatus status;    // Of an agent, when it was found. Its `instance` names the process for as long as it lives.
  Labels labels;         // What discovery knows: the pod, its node and its labels. The identity has them too.
  bool relayed = false;  // Another process owns its port.
};

// How many processes are handled at once, and how long the slowest may keep the others waiting.
struct Pace {
  static constexpr absl::Duration kLapse = absl::Milliseconds(500);
  // The port's owner has a thread for each call that it relays.
  static constexpr size_t kCallsAtOnePort = 32;

  // Calls in progress. One that has had no answer for kLapse stops counting, so the dead do not use up the limit.
  size_t parallel = 256;
  // The fleet goes on without those that are still silent, once some have answered and none has for this long.
  absl::Duration patience = absl::Seconds(5);
};

struct FindOptions {
  absl::Duration timeout = absl::Seconds(30);  // For these calls and for all later ones.
  Pace pace;
  Filter filter;
  // If not 0, at most this many of the processes that pass the filter, chosen at random. Only as many endpoints are
  // contacted as that takes. Those of them that fail are listed too.
  size_t sample = 0;
  std::optional<uint64_t> seed;
  Shard shard;
  std::stop_token cancel;                      // What has not answered by then is CANCELLED.
  std::map<std::string, Channel> connections;  // By URI. These are used in place of new ones.
};

// Asks all targets at once. None is listed twice. A target that leads nowhere gives an entry with an error, and so does
// an endpoint that fails, unless what discovery knows of it already fails the filter.
std::vector<Process> FindProcesses(const std::vector<Target>& targets, const FindOptions& options);

inline std::vector<Process> FindProcesses(const std::vector<Target>& targets, absl::Duration timeout) {
  return FindProcesses(targets, FindOptions{.timeout = timeout});
}

struct Fleet {
  std::vector<Process> processes;
  // With several shards: the agent by whose clock they all go. It is the same for each, and may be in another shard.
  std::optional<Process> timekeeper;
  size_t left_out = 0;  // By the filter, as processes or as whole endpoints.
};

// FindProcesses, with what else was learnt on the way.
Fleet FindFleet(const std::vector<Target>& targets, const FindOptions& options);

}  // namespace fleetprof::client

#endif  // FLEETPROF_CLIENT_PROCESSES_H_
