#include "client/discovery/slurm.h"

#include <algorithm>
#include <map>

#include "absl/strings/ascii.h"
#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "absl/strings/str_split.h"
#include "absl/strings/strip.h"
#include "client/discovery/address.h"
#include "client/discovery/host_list.h"
#include "client/discovery/program.h"

namespace fleetprof::client {
namespace {

// The nodes of one job. An array or a heterogeneous job has several.
struct Allocation {
  std::string job;  // As an agent spells it.
  std::string hosts;
};

absl::StatusOr<std::vector<Allocation>> AskSqueue(const std::string& id, absl::Duration timeout) {
  const size_t dot = id.find('.');
  const bool is_step = dot != std::string::npos;
  Program squeue{{"squeue", "--noheader", "--jobs=" + id, "--states=all", "--format=%A|%T|%N"}};
  if (is_step) squeue.arguments = {"squeue", "--noheader", "--steps=" + id, "--format=%i|RUNNING|%N"};
  const absl::StatusOr<std::string> lines = RunProgram(squeue, timeout);
  if (absl::IsNotFound(lines.status())) {
    return absl::NotFoundError(
        "a job's nodes are found with squeue, which is not on PATH. Run this on a login node, or name the hosts, as in "
        "slurm:gpu[01-16].");
  }
  if (!lines.ok()) return absl::Status(lines.status().code(), absl::StrCat(lines.status().message(), "."));
  std::vector<Allocation> allocations;
  std::string state = "unknown to Slurm, or over";
  for (const std::string_view line : absl::StrSplit(*lines, '\n', absl::SkipWhitespace())) {
    const std::vector<std::string> fields = absl::StrSplit(absl::StripAsciiWhitespace(line), '|');
    if (fields.size() != 3) continue;
    state = fields[1];
    // A step of an array's task is listed under another id than its processes know.
    const bool is_plain = fields[0].find_first_of("_+") == std::string::npos;
    if (state == "RUNNING") allocations.push_back({is_plain ? "slurm-" + fields[0] : "", fields[2]});
  }
  if (!allocations.empty()) return allocations;
  return absl::NotFoundError(absl::StrCat(is_step ? "the step" : "the job", " is not running: it is ", state, "."));
}

// By node. Most sites' names are in DNS too, so a failure only leaves this empty.
std::map<std::string, std::string> AskAddresses(const std::vector<Allocation>& allocations, absl::Duration timeout) {
  const auto by_hosts = [](std::string* out, const Allocation& allocation) { out->append(allocation.hosts); };
  const std::string hosts = absl::StrJoin(allocations, ",", by_hosts);
  if (hosts.starts_with('-')) return {};
  const std::string lines = RunProgram({{"scontrol", "--oneliner", "show", "node", hosts}}, timeout).value_or("");
  std::map<std::string, std::string> addresses;
  for (std::string_view line : absl::StrSplit(lines, '\n')) {
    constexpr std::string_view kField = " NodeAddr=";
    const size_t at = line.find(kField);
    if (at == std::string_view::npos) continue;
    std::string_view address = line.substr(at + kField.size());
    address = address.substr(0, address.find(' '));
    if (absl::ConsumePrefix(&line, "NodeName=")) addresses[std::string(line.substr(0, line.find(' ')))] = address;
  }
  return addresses;
}

}  // namespace

bool IsSlurmJob(std::string_view text) {
  const auto fits = [](char c) { return absl::ascii_isdigit(c) || c == '_' || c == '+' || c == '.'; };
  return !text.empty() && absl::ascii_isdigit(text.front()) && std::ranges::all_of(text, fits) &&
         std::ranges::count(text, '.') <= 1;
}

absl::StatusOr<std::vector<Endpoint>> ResolveSlurm(const std::string& job_or_hosts, int port, absl::Duration timeout) {
  absl::StatusOr<std::vector<Allocation>> allocations = std::vector<Allocation>{{"", job_or_hosts}};
  if (IsSlurmJob(job_or_hosts)) allocations = AskSqueue(job_or_hosts, timeout);
  if (!allocations.ok()) return allocations.status();
  const std::map<std::string, std::string> addresses = AskAddresses(*allocations, timeout);
  std::vector<Endpoint> endpoints;
  for (const Allocation& allocation : *allocations) {
    const absl::StatusOr<std::vector<std::string>> nodes = ExpandHostList(allocation.hosts);
    if (!nodes.ok()) {
      return absl::DataLossError(
          absl::StrCat("squeue gave the nodes as '", allocation.hosts, "': ", nodes.status().message(), "."));
    }
    for (const std::string& node : *nodes) {
      const auto known = addresses.find(node);
      Endpoint& endpoint =
          endpoints.emplace_back(AddressEndpoint(known != addresses.end() ? known->second : node, port));
      endpoint.alias = node;
      endpoint.labels = {{"slurm.node", node}};
      if (!allocation.job.empty()) endpoint.jobs = {allocation.job};
    }
  }
  return endpoints;
}

}  // namespace fleetprof::client
