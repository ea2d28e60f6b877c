#include "trace/analysis/stragglers.h"

#include <algorithm>
#include <cmath>
#include <map>
#include <numeric>

#include "absl/strings/str_cat.h"
#include "trace/analysis/statistics.h"
#include "trace/analysis/waiting.h"
#include "trace/model/classify.h"

namespace fleetprof::trace {
namespace {

using Ranks = std::vector<const Profile*>;
using Key = std::tuple<std::string_view, Kind, std::string_view>;

constexpr double kCollectiveThreshold = 0.10;
constexpr double kReplicaThreshold = 0.25;
// The chance that noise alone names any rank of a run.
constexpr double kFalseAlarms = 0.001;
constexpr size_t kCausesKept = 5;
constexpr double kLeastCause = 0.05;
constexpr size_t kFewestCalls = 5;

// Gives the median of all values but any one of them, without sorting again for each.
class Others {
 public:
  explicit Others(std::vector<double> values) : sorted_(std::move(values)) { std::ranges::sort(sorted_); }

  size_t size() const { return sorted_.size() - 1; }
  double least() const { return sorted_.front(); }
  double MedianWithout(double own) const {
    const auto skipped = static_cast<size_t>(std::ranges::lower_bound(sorted_, own) - sorted_.begin());
    const auto at = [&](size_t i) { return sorted_[i < skipped ? i : i + 1]; };
    return (at((size() - 1) / 2) + at(size() / 2)) / 2;
  }

 private:
  std::vector<double> sorted_;
};

// Time that grows because something else is slow.
bool IsSymptom(const Cost& cost) {
  return cost.async || cost.kind == Kind::kCollective || cost.kind == Kind::kCommunication ||
         (cost.kind == Kind::kRuntime && WaitsForDevice(cost.name));
}

void KeepLargest(std::vector<Excess>& causes) {
  std::erase_if(causes, [](const Excess& cause) { return cause.share < kLeastCause; });
  // The host runs ahead of a slow device until it must wait, anywhere. So a device that explains the delay comes first.
  const auto on_device = [](const Excess& cause) { return cause.kind && IsDeviceWork(*cause.kind); };
  double device_share = 0;
  for (const Excess& cause : causes) device_share += on_device(cause) ? cause.share : 0;
  std::ranges::stable_sort(causes, {}, [&](const Excess& cause) {
    return std::pair(device_share >= 0.5 && !on_device(cause), -cause.share);
  });
  causes.resize(std::min(causes.size(), kCausesKept));
}

// For each name, every rank's own time in one round.
using OwnTimes = std::map<std::pair<std::string_view, std::optional<Kind>>, std::vector<double>>;

OwnTimes MeasureOwnTimes(const Ranks& ranks, const Stragglers& result) {
  const bool by_step = result.rounds_are_steps &&
                       std::ranges::none_of(ranks, [](const Profile* rank) { return rank->step_times.empty(); });
  OwnTimes times;
  for (size_t r = 0; r < ranks.size(); ++r) {
    const Profile& rank = *ranks[r];
    const double rounds =
        by_step ? static_cast<double>(rank.step_times.size()) : static_cast<double>(rank.duration) / result.round_time;
    const auto add = [&](const OwnTimes::key_type& key, int64_t time) {
      times.try_emplace(key, ranks.size()).first->second[r] += static_cast<double>(time) / rounds;
    };
    // What lies between steps delays the next one as much as what lies in them.
    for (const Cost& cost : rank.costs) {
      if (!IsSymptom(cost)) add({cost.name, cost.kind}, by_step ? cost.own_among_steps : cost.own);
    }
    add({}, by_step ? rank.untraced_among_steps : rank.untraced);
  }
  return times;
}

// By how much ranks ordinarily differ in a round. On a crowded machine the scheduler keeps some rank a little behind
// for seconds, which no test of chance can tell from a fault, but which stays within this.
double UsualScatter(const Waiting& waiting, const std::vector<Others>& rounds) {
  std::vector<double> by_round;
  for (size_t round = 0; round < rounds.size(); ++round) {
    std::vector<double> distances;
    distances.reserve(waiting.time.size());
    for (const std::vector<double>& rank : waiting.time)
      distances.push_back(std::abs(rounds[round].MedianWithout(rank[round]) - rank[round]));
    by_round.push_back(waiting.time.size() > 2 ? Median(distances) : waiting.time[0][round] - waiting.time[1][round]);
  }
  if (waiting.time.size() > 2) return EstimateMean(by_round).mean;
  // Of two ranks neither is the ordinary one, so this is how much their distance varies.
  const double usual = Median(by_round);
  for (double& distance : by_round) distance = std::abs(distance - usual);
  return Median(by_round);
}

void JudgeByCollectives(const Ranks& ranks, const Waiting& waiting, Stragglers& result) {
  std::vector<Others> rounds;
  for (size_t round = 0; round < result.rounds; ++round) {
    std::vector<double> times;
    times.reserve(ranks.size());
    for (const std::vector<double>& rank : waiting.time) times.push_back(rank[round]);
    rounds.emplace_back(std::move(times));
  }
  const double scatter = UsualScatter(waiting, rounds);
  OwnTimes own_times;
  for (size_t r = 0; r < ranks.size(); ++r) {
    RankVerdict& verdict = result.ranks[r];
    std::vector<double> lateness;
    for (size_t round = 0; round < result.rounds; ++round) {
      const double own = waiting.time[r][round];
      lateness.push_back(rounds[round].MedianWithout(own) - own);
      verdict.time += own / static_cast<double>(result.rounds);
      if (own == rounds[round].least() && lateness.back() > 0) ++verdict.rounds_last;
    }
    const Estimate late = EstimateMean(lateness);
    verdict.usual = verdict.time + late.mean;
    verdict.delay = late.mean / result.round_time;
    if (verdict.delay < result.threshold || late.mean <= 0) continue;

    // The trimmed mean is not swayed by one long stall of another rank.
    const Estimate steady = EstimateMean(lateness, 0.1);
    const double chance =
        std::min(ChanceOfNoise(late).value_or(1), steady.mean > late.mean / 2 ? ChanceOfNoise(steady).value_or(1) : 1);
    verdict.is_straggler = late.mean > scatter && chance < kFalseAlarms / static_cast<double>(ranks.size());
    verdict.is_suspect = !verdict.is_straggler;
    if (own_times.empty()) own_times = MeasureOwnTimes(ranks, result);
    for (const auto& [key, times] : own_times) {
      if (times[r] < kLeastCause * late.mean) continue;
      const double usual = Others(times).MedianWithout(times[r]);
      verdict.causes.push_back({std::string(key.first), key.second, times[r], usual, (times[r] - usual) / late.mean});
    }
    KeepLargest(verdict.causes);
  }
}

// A scope outside any step may be a wait for requests, which is longer where there is less to do.
bool IsComparable(const Profile& profile, const Cost& cost, bool has_operators) {
  if (cost.calls < kFewestCalls || IsSymptom(cost)) return false;
  if (cost.kind == Kind::kOperator || IsDeviceWork(cost.kind)) return true;
  return profile.step_times.empty() ? !has_operators : 2 * cost.calls_in_steps > cost.calls;
}

// Replicas get different requests, so their totals mean nothing. Each call's median is set against the others'.
void JudgeReplicas(const Ranks& ranks, Stragglers& result) {
  struct Call {
    size_t rank;
    double median;
    double calls;
  };
  std::map<Key, std::vector<Call>> by_key;
  for (size_t r = 0; r < ranks.size(); ++r) {
    const bool has_operators = std::ranges::any_of(
        ranks[r]->costs, [](const Cost& cost) { return cost.kind == Kind::kOperator || IsDeviceWork(cost.kind); });
    for (const Cost& cost : ranks[r]->costs) {
      if (!IsComparable(*ranks[r], cost, has_operators)) continue;
      by_key[{cost.name, cost.kind, cost.shape}].push_back(
          {r, Median({cost.sample.begin(), cost.sample.end()}), static_cast<double>(cost.calls)});
    }
  }
  struct Sums {
    double calls = 0, time = 0, usual = 0;
  };
  std::vector<std::map<std::pair<std::string_view, Kind>, Sums>> by_name(ranks.size());
  for (const auto& [key, calls] : by_key) {
    if (calls.size() < 2) continue;
    std::vector<double> medians;
    medians.reserve(calls.size());
    for (const Call& call : calls) medians.push_back(call.median);
    const Others others(std::move(medians));
    for (const Call& call : calls) {
      Sums& sums = by_name[call.rank][{std::get<0>(key), std::get<1>(key)}];
      sums = {sums.calls + call.calls, sums.time + call.calls * call.median,
              sums.usual + call.calls * others.MedianWithout(call.median)};
    }
  }
  std::vector<double> delays;
  for (size_t r = 0; r < ranks.size(); ++r) {
    RankVerdict& verdict = result.ranks[r];
    // Host and device work side by side, so the one that is further behind counts.
    Sums host, device;
    for (const auto& [key, sums] : by_name[r]) {
      Sums& side = IsDeviceWork(key.second) ? device : host;
      side = {0, side.time + sums.time, side.usual + sums.usual};
    }
    verdict.usual = std::max(host.usual, device.usual);
    verdict.time = std::max(host.time, device.time);
    if (verdict.usual <= 0) continue;
    verdict.delay = verdict.time / verdict.usual - 1;
    delays.push_back(verdict.delay);
  }
  // Where replicas differ anyway, a straggler must stand out from that.
  const double middle = Median(delays);
  for (double& delay : delays) delay = std::abs(delay - middle);
  const double spread = delays.size() >= 4 ? 1.4826 * Median(delays) : 0;
  for (size_t r = 0; r < ranks.size(); ++r) {
    RankVerdict& verdict = result.ranks[r];
    if (verdict.delay < result.threshold || verdict.delay <= 0) continue;
    verdict.is_straggler = verdict.delay > 4 * spread;
    verdict.is_suspect = !verdict.is_straggler;
    for (const auto& [key, sums] : by_name[r]) {
      verdict.causes.push_back({std::string(key.first), key.second, sums.time / sums.calls, sums.usual / sums.calls,
                                (sums.time - sums.usual) / (verdict.time - verdict.usual)});
    }
    KeepLargest(verdict.causes);
  }
}

void ListRanks(const Ranks& ranks, Stragglers& result) {
  for (const Profile* rank : ranks) result.ranks.push_back({rank->name, rank->file, rank->identity});
}

}  // namespace

absl::StatusOr<Stragglers> FindStragglers(std::span<const Profile> profiles, std::optional<double> threshold) {
  if (profiles.size() < 2)
    return absl::FailedPreconditionError("it has only one process. Give a run, or a folder with a trace of each rank");
  Ranks all, talking;
  for (const Profile& profile : profiles) {
    all.push_back(&profile);
    if (!profile.collectives.empty()) talking.push_back(&profile);
  }
  Stragglers result;
  const Waiting waiting = talking.size() < 2 ? Waiting{} : MeasureWaiting(talking);
  if (waiting.round_time > 0) {
    result = {.threshold = threshold.value_or(kCollectiveThreshold),
              .collectives = waiting.collectives,
              .rounds = waiting.time[0].size(),
              .rounds_are_steps = waiting.rounds_are_steps,
              .round_time = waiting.round_time};
    ListRanks(talking, result);
    JudgeByCollectives(talking, waiting, result);
    for (const Profile* profile : all) {
      if (profile->collectives.empty()) result.left_out.push_back(profile->name);
    }
  } else {
    result = {.method = StragglerMethod::kReplicas, .threshold = threshold.value_or(kReplicaThreshold)};
    ListRanks(all, result);
    JudgeReplicas(all, result);
    std::erase_if(result.ranks, [&](const RankVerdict& rank) {
      return rank.usual <= 0 && (result.left_out.push_back(rank.name), true);
    });
    if (result.ranks.size() < 2) {
      return absl::FailedPreconditionError(absl::StrCat(
          "its processes share no collectives, and no call that each makes ", kFewestCalls, " times or more"));
    }
  }
  if (std::ranges::any_of(profiles, &Profile::has_unseen_collectives)) {
    result.warnings.emplace_back(
        "the ranks wait for each other on their devices, and the traces lack that work. Only the hosts were compared");
  }
  std::ranges::stable_sort(result.ranks, {},
                           [](const RankVerdict& rank) { return std::pair(!rank.is_straggler, -rank.delay); });
  return result;
}

}  // namespace fleetprof::trace
