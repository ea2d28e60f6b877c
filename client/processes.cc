#include "client/processes.h"

#include <sys/resource.h>

#include <algorithm>
#include <deque>
#include <map>
#include <random>
#include <set>
#include <span>
#include <utility>

#include "absl/strings/str_cat.h"
#include "client/async/round.h"
#include "client/async/turns.h"
#include "client/calls.h"

namespace fleetprof::client {
namespace {

// Each may run a program or hold a connection to a cluster's API.
constexpr size_t kTargetsResolvedAtOnce = 8;

// Every shard tries the same few endpoints in the same order, so one that is down or no agent does not part them.
constexpr size_t kTimekeeperCandidates = 4;

// What was found at one endpoint.
struct Site {
  Site(const Target& found_through, Endpoint where) : target(&found_through), endpoint(std::move(where)) {
    processes.push_back({.target = target->text,
                         .endpoint = endpoint.name,
                         .name = endpoint.alias.empty() ? endpoint.name : endpoint.alias,
                         .error = endpoint.error,
                         .labels = endpoint.labels});
  }

  // Another way to the same place may know more of it, or mean more of its processes.
  void Absorb(const Endpoint& other) {
    endpoint.labels.insert(other.labels.begin(), other.labels.end());
    processes.front().labels = endpoint.labels;
    if (other.jobs.empty()) endpoint.jobs.clear();
    if (!endpoint.jobs.empty()) endpoint.jobs.insert(endpoint.jobs.end(), other.jobs.begin(), other.jobs.end());
  }

  const Target* target;
  Endpoint endpoint;
  std::vector<Process> processes;  // Starts with the one that answers there.
  bool asked = false;
};

// Each endpoint keeps a connection. Those past the limit on open files fail at once, or no trace could be written.
void FailWhatCannotBeOpened(std::span<Site* const> sites) {
  constexpr rlim_t kForFiles = 256;
  rlimit limit{};
  if (getrlimit(RLIMIT_NOFILE, &limit) != 0 || sites.size() + kForFiles <= limit.rlim_cur) return;
  if (const rlimit raised{limit.rlim_max, limit.rlim_max}; setrlimit(RLIMIT_NOFILE, &raised) == 0) limit = raised;
  const size_t room = limit.rlim_cur - std::min(kForFiles, limit.rlim_cur / 2);
  for (Site* site : sites.subspan(std::min(room, sites.size()))) {
    site->processes.front().error.Update(absl::ResourceExhaustedError(
        absl::StrCat("this client may open only ", limit.rlim_cur,
                     " files, one for each endpoint. Raise `ulimit -Hn`, or use --shard.")));
  }
}

// Asks some sites, and gives up on those that lag far behind the rest.
class Exploration {
 public:
  Exploration(const FindOptions& options, bool with_neighbours)
      : options_(options), with_neighbours_(with_neighbours) {}

  void Run(std::span<Site* const> sites) {
    FailWhatCannotBeOpened(sites);
    for (Site* site : sites) {
      site->asked = true;
      if (!site->processes.front().error.ok()) continue;
      answered_.Expect();
      loop_.Spawn(Explore(*site));
    }
    loop_.Spawn(GiveUpOnLaggards());
    loop_.Run();
  }

 private:
  Task<> GiveUpOnLaggards() {
    co_await answered_.AwaitAll();
    give_up_.request_stop();
  }

  void Fail(Process& process, const absl::Status& error) const {
    process.agent.reset();
    process.error = error;
    if (!absl::IsCancelled(error) || options_.cancel.stop_requested()) return;
    process.error = absl::DeadlineExceededError(
        absl::StrCat("no answer within ", absl::FormatDuration(options_.pace.patience), " of the others'. The process ",
                     "may be frozen or out of reach; if it is only slow, raise --patience."));
  }

  Task<> AskStatus(Process& process) {
    const Calls calls(loop_, *process.agent, give_up_.get_token());
    absl::StatusOr<AgentStatus> status = co_await calls.GetStatus();
    if (!status.ok()) co_return Fail(process, status.status());
    process.status = *std::move(status);
    for (const auto& [key, value] : process.labels) process.status.identity.labels[key] = value;
    // From now on its calls name it, since its port may pass to a neighbour or to its successor.
    process.agent.emplace(Channel(process.agent->channel()), process.status.key);
  }

  Task<> AskNeighbour(Process& process, Turns& port) {
    const Turns::Turn at_port = co_await port.Take();
    const Turns::Turn turn = co_await calls_.Take();
    answered_.NoteProgress();
    co_await AskStatus(process);
    answered_.Arrive(process.error.ok());
  }

  void AskNeighbours(Site& site) {
    const Process owner = site.processes.front();
    if (owner.status.neighbours.empty()) return;
    absl::StrAppend(&site.processes.front().name, " pid ", owner.status.identity.pid);
    for (const Neighbour& neighbour : owner.status.neighbours) {
      site.processes.push_back({.target = owner.target,
                                .endpoint = owner.endpoint,
                                .name = absl::StrCat(owner.name, " pid ", neighbour.pid),
                                .agent = AgentClient(owner.agent->channel(), neighbour.key),
                                .labels = owner.labels,
                                .relayed = true});
    }
    Turns& port = ports_.emplace_back(loop_, Pace::kCallsAtOnePort);
    answered_.Expect(owner.status.neighbours.size());
    for (Process& process : std::span(site.processes).subspan(1)) loop_.Spawn(AskNeighbour(process, port));
  }

  Task<> Explore(Site& site) {
    const Turns::Turn turn = co_await calls_.Take();
    answered_.NoteProgress();
    Process& process = site.processes.front();
    const auto open = options_.connections.find(site.endpoint.uri);
    const Channel channel =
        open != options_.connections.end() ? open->second : Channel(site.endpoint, options_.timeout);
    process.agent.emplace(channel);
    co_await AskStatus(process);
    const bool is_address = site.target->kind != Target::Kind::kPid && site.target->kind != Target::Kind::kLocal;
    if (is_address && IsNobodyThere(process.error)) {
      process.error = absl::UnavailableError(absl::StrCat(
          process.error.message(), " Check the address, or start the program with `fleetprof run --listen ADDRESS`."));
    } else if (is_address && absl::IsUnimplemented(process.error)) {
      const Calls calls(loop_, AgentClient(channel), give_up_.get_token());
      const absl::Status probed = co_await calls.ProbeXprofServer();
      Fail(process, probed);
      if (probed.ok()) process.xprof_server = channel;
      if (absl::IsUnimplemented(probed)) {
        process.error = absl::UnimplementedError(
            "the server there is neither a fleetprof agent nor XProf's profiler. Check the port.");
      }
    }
    const bool answered = process.error.ok();
    if (is_address && with_neighbours_ && process.agent) AskNeighbours(site);
    answered_.Arrive(answered);
  }

  const FindOptions& options_;
  const bool with_neighbours_;
  Loop loop_;
  Turns calls_{loop_, options_.pace.parallel, Pace::kLapse};
  std::deque<Turns> ports_;
  Round answered_{loop_, options_.pace.patience};
  std::stop_source give_up_;
  const Forward give_up_if_cancelled_{options_.cancel, give_up_};
};

Task<> ResolveAside(Loop& loop, Turns& turns, const Target& target, absl::Duration timeout,
                    absl::StatusOr<std::vector<Endpoint>>& endpoints) {
  const Turns::Turn turn = co_await turns.Take();
  const std::function<void()> resolve = [&] { endpoints = Resolve(target, timeout); };
  co_await loop.OnThread(resolve);
}

// A site for each endpoint, and one with no URI for each target that has none.
std::vector<Site> ResolveAll(const std::vector<Target>& targets, absl::Duration timeout) {
  std::vector<absl::StatusOr<std::vector<Endpoint>>> resolved(targets.size());
  Loop loop;
  Turns turns(loop, kTargetsResolvedAtOnce, Pace::kLapse);
  for (size_t i = 0; i < targets.size(); ++i) {
    if (targets[i].kind == Target::Kind::kAddress) {
      resolved[i] = Resolve(targets[i]);
    } else {
      loop.Spawn(ResolveAside(loop, turns, targets[i], timeout, resolved[i]));
    }
  }
  loop.Run();
  std::vector<Site> sites;
  std::map<std::string, size_t> by_uri;
  for (size_t i = 0; i < targets.size(); ++i) {
    if (!resolved[i].ok()) {
      sites.emplace_back(targets[i], Endpoint{.name = targets[i].text, .error = resolved[i].status()});
      continue;
    }
    for (Endpoint& endpoint : *resolved[i]) {
      const auto [first, is_new] = by_uri.try_emplace(endpoint.uri, sites.size());
      if (is_new || endpoint.uri.empty()) {
        sites.emplace_back(targets[i], std::move(endpoint));
      } else {
        sites[first->second].Absorb(endpoint);
      }
    }
  }
  return sites;
}

std::optional<Process> FindTimekeeper(const std::vector<Site>& sites, const FindOptions& options) {
  std::vector<const Site*> first;
  for (const Site& site : sites) {
    if (site.endpoint.error.ok()) first.push_back(&site);
  }
  std::ranges::sort(first, {}, [](const Site* site) -> const std::string& { return site->endpoint.uri; });
  first.resize(std::min(first.size(), kTimekeeperCandidates));
  std::deque<Site> candidates;
  std::vector<Site*> to_ask;
  to_ask.reserve(first.size());
  for (const Site* site : first) to_ask.push_back(&candidates.emplace_back(*site));
  Exploration(options, /*with_neighbours=*/false).Run(to_ask);
  for (Site& site : candidates) {
    if (site.processes.front().agent) return std::move(site.processes.front());
  }
  return std::nullopt;
}

bool IsInThisShard(const Site& site, const Shard& shard) {
  const Endpoint& endpoint = site.endpoint;
  // Every shard says that a target cannot be resolved, since each has lost its share of it.
  if (endpoint.uri.empty() && endpoint.alias.empty()) return true;
  return shard.Holds(endpoint.uri.empty() ? endpoint.alias : endpoint.uri);
}

// A node's port may be shared by several of a user's jobs. Only Slurm's own names for jobs tell them apart.
bool IsOfAnotherJob(const Process& process, const Endpoint& endpoint) {
  const std::string& job = process.status.identity.job;
  const auto is_it = [&](const std::string& meant) { return job == meant || job.starts_with(meant + "."); };
  return !endpoint.jobs.empty() && job.starts_with("slurm-") && std::ranges::none_of(endpoint.jobs, is_it);
}

// The processes of the sites that were asked, each once.
std::vector<Process*> Choose(std::vector<Site>& sites, const Filter& filter, size_t& left_out) {
  std::vector<Process*> chosen;
  std::set<std::string_view> seen;
  for (Site& site : sites) {
    if (!site.asked) continue;
    for (Process& process : site.processes) {
      if (process.agent && !seen.insert(process.status.instance).second) continue;
      const bool passes = process.agent
                              ? filter.Passes(process.status.identity) && !IsOfAnotherJob(process, site.endpoint)
                          : process.xprof_server ? filter.Passes({.labels = process.labels})
                                                 : true;
      if (passes) chosen.push_back(&process);
      left_out += passes ? 0 : 1;
    }
  }
  return chosen;
}

// Contacting an agent makes it load gRPC, so a sample leaves as many asleep as it can.
std::vector<Process*> Sample(std::vector<Site>& sites, std::vector<Site*> to_ask, const FindOptions& options,
                             size_t& left_out) {
  std::mt19937_64 random(options.seed.value_or(std::random_device()()));
  std::ranges::shuffle(to_ask, random);
  // Those that are known to lead nowhere cost nothing to ask, and a whole target among them must not go unreported.
  for (Site* site : to_ask) site->asked = site->endpoint.uri.empty() && site->endpoint.alias.empty();
  std::erase_if(to_ask, [](const Site* site) { return site->asked; });

  std::vector<Process*> chosen;
  std::vector<Process*> live;
  size_t filtered = 0;
  size_t asked = 0;
  do {
    const size_t more = std::min(to_ask.size() - asked, std::max(options.sample - live.size(), asked / 2));
    Exploration(options, /*with_neighbours=*/true).Run(std::span(to_ask).subspan(asked, more));
    asked += more;
    filtered = 0;
    live = chosen = Choose(sites, options.filter, filtered);
    std::erase_if(live, [](const Process* process) { return !process->error.ok(); });
  } while (live.size() < options.sample && asked < to_ask.size());
  left_out += filtered;

  std::ranges::shuffle(live, random);
  const std::set<Process*> surplus(live.begin() + static_cast<ptrdiff_t>(std::min(live.size(), options.sample)),
                                   live.end());
  std::erase_if(chosen, [&](Process* process) { return surplus.contains(process); });
  return chosen;
}

}  // namespace

Fleet FindFleet(const std::vector<Target>& targets, const FindOptions& options) {
  Fleet fleet;
  std::vector<Site> sites = ResolveAll(targets, options.timeout);
  if (options.shard.count > 1) fleet.timekeeper = FindTimekeeper(sites, options);
  std::vector<Site*> to_ask;
  for (Site& site : sites) {
    if (!IsInThisShard(site, options.shard)) continue;
    if (options.filter.MayPass(site.endpoint.labels)) {
      to_ask.push_back(&site);
    } else {
      ++fleet.left_out;
    }
  }
  if (options.sample == 0) Exploration(options, /*with_neighbours=*/true).Run(to_ask);
  const std::vector<Process*> chosen = options.sample == 0 ? Choose(sites, options.filter, fleet.left_out)
                                                           : Sample(sites, to_ask, options, fleet.left_out);
  fleet.processes.reserve(chosen.size());
  for (Process* process : chosen) fleet.processes.push_back(std::move(*process));
  return fleet;
}

std::vector<Process> FindProcesses(const std::vector<Target>& targets, const FindOptions& options) {
  return FindFleet(targets, options).processes;
}

}  // namespace fleetprof::client
