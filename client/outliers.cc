#include "client/outliers.h"

#include <algorithm>
#include <cmath>
#include <map>
#include <optional>
#include <utility>

#include "absl/strings/ascii.h"
#include "absl/strings/str_cat.h"
#include "trace/model/wording.h"

namespace fleetprof::client {
namespace {

using trace::FormatDuration;
using trace::FormatShare;

// The margins are those of `fleetprof stragglers`.
constexpr double kLeastShare = 0.10;
constexpr double kLeastSlowdown = 0.25;

// Six median deviations are four standard ones, which chance gives about one process in 30,000.
constexpr double kLeastDeviations = 6;

// Of two it is the lower, so that the other can stand out.
double LowMedian(std::vector<double> values) {
  if (values.empty()) return 0;
  const auto middle = values.begin() + static_cast<ptrdiff_t>((values.size() - 1) / 2);
  std::ranges::nth_element(values, middle);
  return *middle;
}

// What is usual among peers.
struct Norm {
  explicit Norm(std::vector<double> values) : count(values.size()), usual(LowMedian(values)) {
    for (double& value : values) value = std::abs(value - usual);
    deviation = LowMedian(std::move(values));
  }

  bool IsFarExceededBy(double value) const { return value - usual > kLeastDeviations * deviation; }

  size_t count;
  double usual;
  double deviation;
};

using NameKey = std::pair<std::string_view, bool>;

double Window(const Candidate& process) {
  return std::max(static_cast<double>(process.report->stop_unix_ns - process.report->start_unix_ns), 1.0);
}

// Negative, because it is the process with the least that stands out.
std::optional<double> Waiting(const Candidate& process) {
  if (process.digest->collective_calls == 0) return std::nullopt;
  return -static_cast<double>(process.digest->collective_ns) / Window(process);
}

std::optional<double> StepTime(const Candidate& process) {
  if (process.report->steps.count == 0) return std::nullopt;
  return static_cast<double>(process.report->steps.mean_ns);
}

std::optional<double> BusyTime(const Candidate& process) { return static_cast<double>(process.digest->self_ns); }

double TimeOfCall(const trace::Digest::Name& name) {
  return static_cast<double>(name.self_ns) / static_cast<double>(std::max<uint64_t>(name.calls, 1));
}

struct Standing {
  double excess = 0;    // The largest share by which it stands out, or 0.
  double distance = 0;  // From the usual, in any direction.
  std::string finding;
};

class Peers {
 public:
  explicit Peers(std::span<const Candidate> members)
      : size_(members.size()),
        waiting_(Measure(members, Waiting)),
        steps_(Measure(members, StepTime)),
        busy_(Measure(members, BusyTime)) {
    std::map<NameKey, std::vector<double>> times;
    for (const Candidate& member : members) {
      for (const trace::Digest::Name& name : member.digest->names) {
        if (!name.collective) times[{name.name, name.on_device}].push_back(TimeOfCall(name));
      }
    }
    for (auto& [key, values] : times) {
      if (2 * values.size() > size_) calls_.emplace(key, Norm(std::move(values)));
    }
  }

  Standing Judge(const Candidate& process) const {
    Standing standing{.distance = std::abs(*BusyTime(process) - busy_.usual) / std::max(busy_.usual, 1.0)};
    if (size_ < 2) return standing;
    JudgeWaiting(process, standing);
    JudgeSteps(process, standing);
    JudgeNames(process, standing);
    return standing;
  }

 private:
  static Norm Measure(std::span<const Candidate> members, std::optional<double> (*measure)(const Candidate&)) {
    std::vector<double> values;
    for (const Candidate& member : members) {
      if (const std::optional<double> value = measure(member)) values.push_back(*value);
    }
    return Norm(std::move(values));
  }

  static void Note(Standing& standing, double excess, std::string_view finding) {
    standing.excess = std::max(standing.excess, excess);
    absl::StrAppend(&standing.finding, standing.finding.empty() ? "" : "; ", finding);
  }

  void JudgeWaiting(const Candidate& process, Standing& standing) const {
    const std::optional<double> waiting = Waiting(process);
    if (!waiting) return;
    const double share = *waiting - waiting_.usual;
    standing.distance += std::abs(share);
    if (share < kLeastShare || !waiting_.IsFarExceededBy(*waiting)) return;
    Note(standing, share,
         absl::StrCat("its peers wait for it: ", FormatShare(-*waiting), " of its time is in collectives, against ",
                      FormatShare(-waiting_.usual)));
  }

  void JudgeSteps(const Candidate& process, Standing& standing) const {
    const std::optional<double> step = StepTime(process);
    if (!step) {
      // A step that is nearly as long as the window fits into it only by luck.
      if (2 * steps_.count > size_ && 3 * steps_.usual < Window(process)) Note(standing, 1, "it finished no step");
      return;
    }
    const double slowdown = *step / std::max(steps_.usual, 1.0) - 1;
    standing.distance += std::abs(slowdown);
    if (slowdown < kLeastSlowdown || !steps_.IsFarExceededBy(*step)) return;
    Note(standing, slowdown,
         absl::StrCat("a step takes ", FormatDuration(*step), ", against ", FormatDuration(steps_.usual)));
  }

  void JudgeNames(const Candidate& process, Standing& standing) const {
    // A slow machine is a little behind in every name.
    double total = 0;
    double worst = 0;
    std::string finding;
    for (const trace::Digest::Name& name : process.digest->names) {
      if (name.collective) continue;
      const double time = TimeOfCall(name);
      const auto norm = calls_.find({name.name, name.on_device});
      const double usual = norm != calls_.end() ? norm->second.usual : 0;
      const double share = (time - usual) * static_cast<double>(name.calls) / std::max(busy_.usual, 1.0);
      standing.distance += std::abs(share);
      if (time < usual * (1 + kLeastSlowdown)) continue;
      if (norm != calls_.end() && !norm->second.IsFarExceededBy(time)) continue;
      // Which minor names make the list is chance.
      if (norm == calls_.end() && share < kLeastShare) continue;
      total += share;
      if (share <= worst) continue;
      worst = share;
      finding = norm != calls_.end()
                    ? absl::StrCat(trace::ShortName(name.name), " takes ", FormatDuration(time), " a call, against ",
                                   FormatDuration(usual))
                    : absl::StrCat(FormatDuration(static_cast<double>(name.self_ns)), " go to ",
                                   trace::ShortName(name.name), ", which is minor or absent in most peers");
    }
    if (total >= kLeastShare) Note(standing, total, finding);
  }

  const size_t size_;
  const Norm waiting_;
  const Norm steps_;
  const Norm busy_;
  std::map<NameKey, Norm> calls_;  // Of the names that most peers list.
};

// Workers often have their number in their title.
std::pair<std::string, std::string> GroupOf(const trace::Identity& identity) {
  std::string program = identity.command;
  std::erase_if(program, absl::ascii_isdigit);
  return {identity.job, program};
}

}  // namespace

std::vector<Verdict> JudgePeers(std::span<const Candidate> candidates, size_t max_outliers) {
  std::map<std::pair<std::string, std::string>, std::vector<size_t>> groups;
  for (size_t i = 0; i < candidates.size(); ++i) groups[GroupOf(candidates[i].report->identity)].push_back(i);

  std::vector<Verdict> verdicts(candidates.size());
  std::vector<Standing> standings(candidates.size());
  std::vector<size_t> outliers;
  size_t largest = 0;
  for (const auto& [key, indexes] : groups) {
    largest = std::max(largest, indexes.size());
    std::vector<Candidate> members;
    for (const size_t i : indexes) members.push_back(candidates[i]);
    const Peers peers(members);
    for (const size_t i : indexes) {
      standings[i] = peers.Judge(candidates[i]);
      verdicts[i] = {.is_outlier = standings[i].excess > 0, .finding = standings[i].finding};
      if (verdicts[i].is_outlier) outliers.push_back(i);
    }
  }
  std::ranges::stable_sort(outliers, std::greater(), [&](size_t i) { return standings[i].excess; });
  for (const size_t i : std::span(outliers).first(std::min(outliers.size(), max_outliers))) verdicts[i].fetch = true;

  for (const auto& [key, indexes] : groups) {
    const bool is_largest = indexes.size() == largest;
    if (!is_largest && std::ranges::none_of(indexes, [&](size_t i) { return verdicts[i].fetch; })) continue;
    if (is_largest) largest = 0;
    const size_t typical =
        std::ranges::min(indexes, {}, [&](size_t i) { return std::pair(standings[i].excess, standings[i].distance); });
    verdicts[typical].fetch = true;
    if (!verdicts[typical].is_outlier) verdicts[typical].finding = "typical";
  }
  return verdicts;
}

}  // namespace fleetprof::client
