#include "client/processes.h"

#include <algorithm>
#include <set>
#include <tuple>
#include <utility>

#include "absl/strings/str_cat.h"
#include "client/parallel.h"
#include "client/xprof_client.h"

namespace fleetprof::client {
namespace {

// What was found at one endpoint.
struct Site {
  const Target* target = nullptr;
  Endpoint endpoint;
  std::vector<Process> processes;  // Starts with the one that answers there.
};

void AskStatus(Process& process) {
  absl::StatusOr<AgentStatus> status = process.agent->GetStatus();
  if (status.ok()) {
    process.status = *std::move(status);
    return;
  }
  process.error = status.status();
  process.agent.reset();
}

void AskNeighbours(Site& site) {
  Process& owner = site.processes.front();
  std::vector<Process> neighbours;
  neighbours.reserve(owner.status.neighbours.size());
  for (const Neighbour& neighbour : owner.status.neighbours) {
    neighbours.push_back({.target = owner.target,
                          .endpoint = owner.endpoint,
                          .name = absl::StrCat(owner.endpoint, " pid ", neighbour.pid),
                          .agent = AgentClient(owner.agent->channel(), neighbour.key)});
  }
  if (neighbours.empty()) return;
  absl::StrAppend(&owner.name, " pid ", owner.status.identity.pid);
  ForEachInParallel(neighbours, kMaxParallelCalls, AskStatus);
  std::ranges::move(neighbours, std::back_inserter(site.processes));
}

void Explore(Site& site, absl::Duration timeout) {
  Process& process = site.processes.front();
  if (!process.error.ok()) return;
  const Channel channel(site.endpoint, timeout);
  process.agent.emplace(channel);
  AskStatus(process);
  if (site.target->kind != Target::Kind::kAddress) return;

  if (process.agent) {
    AskNeighbours(site);
  } else if (IsNobodyThere(process.error)) {
    process.error = absl::UnavailableError(absl::StrCat(
        process.error.message(), " Check the address, or start the program with `fleetprof run --listen ADDRESS`."));
  } else if (absl::IsUnimplemented(process.error)) {
    process.error = ProbeXprofServer(channel);
    if (process.error.ok()) process.xprof_server = channel;
    if (absl::IsUnimplemented(process.error)) {
      process.error = absl::UnimplementedError(
          "the server there is neither a fleetprof agent nor XProf's profiler. Check the port.");
    }
  }
}

}  // namespace

std::vector<Process> FindProcesses(const std::vector<Target>& targets, absl::Duration timeout) {
  std::vector<Site> sites;
  std::set<std::string> uris;
  for (const Target& target : targets) {
    const absl::StatusOr<std::vector<Endpoint>> endpoints = Resolve(target);
    if (!endpoints.ok()) {
      sites.push_back({&target, {}, {{target.text, target.text, target.text, endpoints.status()}}});
      continue;
    }
    for (const Endpoint& endpoint : *endpoints) {
      if (uris.insert(endpoint.uri).second) {
        sites.push_back({&target, endpoint, {{target.text, endpoint.name, endpoint.name}}});
      }
    }
  }
  ForEachInParallel(sites, kMaxParallelCalls, [&](Site& site) { Explore(site, timeout); });

  std::vector<Process> processes;
  std::set<std::tuple<std::string, std::string, int64_t>> seen;
  for (Site& site : sites) {
    for (Process& process : site.processes) {
      const AgentStatus& status = process.status;
      if (process.agent && !seen.emplace(status.identity.host, status.key, status.identity.pid).second) continue;
      processes.push_back(std::move(process));
    }
  }
  return processes;
}

}  // namespace fleetprof::client
