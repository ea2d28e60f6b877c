#include "trace/analysis/diff.h"

#include <algorithm>
#include <array>
#include <cmath>
#include <map>

#include "absl/strings/str_cat.h"
#include "trace/analysis/statistics.h"

namespace fleetprof::trace {
namespace {

// The chance that a diff of two like traces reports any change in its table, and the same for its headline.
constexpr double kFalseAlarms = 0.01;
constexpr double kTrim = 0.1;
constexpr double kLeastFreedom = 3;
// No two runs are quite alike, and the spread within one cannot show by how much. So a change must also be this large,
// against its own time and against the whole.
constexpr double kLeastOfOwn = 0.05;
constexpr double kLeastOfWhole = 0.01;

// What one side has of one name. Its time is `scale` times the weighted sum of its series' means.
struct Samples {
  struct Series {
    double weight = 1;
    std::vector<double> values;
  };

  // Ranks run in step with each other, so further ranks are not further samples: their errors add up.
  Estimate Estimated(double trim) const {
    Estimate sum;
    double error = 0;
    for (const auto& [weight, values] : series) {
      const Estimate estimate = EstimateMean(values, trim);
      sum.mean += scale * weight * estimate.mean;
      sum.freedom = std::max(sum.freedom, estimate.freedom);
      error += scale * weight * std::sqrt(estimate.variance);
    }
    sum.variance = error * error;
    return sum;
  }

  std::vector<Series> series;
  double scale = 1;
  double calls = 0;
  double total = 0;
  bool counted = false;  // Whether it adds to the whole.
};

struct Side {
  uint64_t steps = 0;
  Samples step_time;
  std::map<std::pair<std::string_view, Kind>, Samples> costs;
};

uint64_t CountSteps(std::span<const Profile> profiles) {
  uint64_t steps = 0;
  for (const Profile& profile : profiles) steps += profile.step_times.size();
  return steps;
}

Side GatherSteps(std::span<const Profile> profiles) {
  Side side = {.steps = CountSteps(profiles)};
  side.step_time.calls = 1;
  for (const Profile& profile : profiles) {
    const double weight = static_cast<double>(profile.step_times.size()) / static_cast<double>(side.steps);
    side.step_time.series.push_back({weight, profile.step_time_by_batch});
    for (const Cost& cost : profile.costs) {
      if (cost.calls_in_steps == 0) continue;
      Samples& samples = side.costs[{cost.name, cost.kind}];
      samples.series.push_back({weight, {cost.by_batch.begin(), cost.by_batch.end()}});
      samples.calls += static_cast<double>(cost.calls_in_steps) / static_cast<double>(side.steps);
    }
  }
  return side;
}

Side GatherCalls(std::span<const Profile> profiles) {
  Side side = {.steps = CountSteps(profiles)};
  const auto processes = static_cast<double>(profiles.size());
  for (const Profile& profile : profiles) {
    const bool has_device = std::ranges::any_of(profile.costs, IsDeviceWork, &Cost::kind);
    for (const Cost& cost : profile.costs) {
      Samples& samples = side.costs[{cost.name, cost.kind}];
      samples.series.push_back({static_cast<double>(cost.calls) / processes, {cost.sample.begin(), cost.sample.end()}});
      samples.calls += static_cast<double>(cost.calls) / processes;
      samples.total += static_cast<double>(cost.self) / processes;
      samples.counted |= has_device ? IsDeviceWork(cost.kind) : !cost.async;
    }
  }
  for (auto& [key, samples] : side.costs) {
    samples.scale = samples.calls;
    for (Samples::Series& series : samples.series) series.weight /= samples.calls;
  }
  return side;
}

Verdict Judge(const Change& change, bool few_samples, double least) {
  if (std::abs(change.effect()) <= least) return Verdict::kNoise;
  if (!change.margin) return Verdict::kUncertain;
  // With two or three steps the margin is so wide that it proves nothing.
  if (std::abs(change.effect()) <= *change.margin && few_samples) return Verdict::kUncertain;
  if (std::abs(change.effect()) <= *change.margin) return Verdict::kNoise;
  return change.effect() > 0 ? Verdict::kSlower : Verdict::kFaster;
}

// The mean sees a stall that comes now and then. The trimmed mean sees a steady change beside a slow first step.
Change Test(const Samples& before, const Samples& after, double false_alarms, double least_of_own, double least,
            bool exact_totals) {
  Change first;
  for (const double trim : {0.0, kTrim}) {
    Estimate from = before.Estimated(trim);
    Estimate to = after.Estimated(trim);
    // What one side lacks is known exactly.
    if (before.series.empty()) from.freedom = to.freedom;
    if (after.series.empty()) to.freedom = from.freedom;
    if (exact_totals && trim == 0) {
      from.mean = before.calls == 0 ? 0 : before.total / before.calls * before.scale;
      to.mean = after.total;
    }
    const Estimate effect = Difference(from, to);
    Change change = {.before = from.mean,
                     .after = to.mean,
                     .calls_before = before.calls,
                     .calls_after = after.calls,
                     .margin = Margin(effect, false_alarms / 2),
                     .trimmed = trim > 0};
    change.verdict =
        Judge(change, std::min(from.freedom, to.freedom) < kLeastFreedom, std::max(least, least_of_own * from.mean));
    if (change.verdict != Verdict::kNoise) return change;
    if (trim == 0) first = change;
  }
  return first;
}

// The sum of the work, for traces that have no step to time.
Change TestSum(const Side& before, const Side& after) {
  Change whole = {.name = "work"};
  Estimate effect;
  double spread_of_variance = 0;
  for (const Side* side : {&before, &after}) {
    for (const auto& [key, samples] : side->costs) {
      if (!samples.counted || samples.calls == 0) continue;
      (side == &before ? whole.before : whole.after) += samples.total / samples.calls * samples.scale;
      const Estimate estimate = samples.Estimated(0);
      effect.variance += estimate.variance;
      effect.freedom += estimate.freedom;
      if (estimate.freedom >= 1) spread_of_variance += estimate.variance * estimate.variance / estimate.freedom;
    }
  }
  effect.mean = whole.effect();
  const double freedom = effect.freedom;
  if (spread_of_variance > 0) effect.freedom = std::max(1.0, effect.variance * effect.variance / spread_of_variance);
  whole.margin = Margin(effect, kFalseAlarms);
  whole.verdict = Judge(whole, freedom < kLeastFreedom, kLeastOfWhole * whole.before);
  return whole;
}

}  // namespace

std::string_view DiffBasisName(DiffBasis basis) {
  return std::array{"step", "call", "trace"}[static_cast<size_t>(basis)];
}

std::string_view VerdictName(Verdict verdict) {
  return std::array{"slower", "faster", "noise", "uncertain"}[static_cast<size_t>(verdict)];
}

bool Diff::SlowerBy(double share) const {
  return (whole.verdict == Verdict::kSlower || whole.verdict == Verdict::kUncertain) &&
         whole.effect() > share * whole.before;
}

absl::StatusOr<Diff> Compare(std::span<const Profile> before, std::span<const Profile> after,
                             std::optional<DiffBasis> basis) {
  const bool have_steps = CountSteps(before) > 0 && CountSteps(after) > 0;
  Diff diff = {.basis = basis.value_or(have_steps ? DiffBasis::kStep : DiffBasis::kCall)};
  const bool by_step = diff.basis == DiffBasis::kStep;
  if (by_step && !have_steps) {
    return absl::FailedPreconditionError(
        absl::StrCat("the ", CountSteps(before) == 0 ? "first" : "second", " trace has no steps"));
  }
  Side from = by_step ? GatherSteps(before) : GatherCalls(before);
  Side to = by_step ? GatherSteps(after) : GatherCalls(after);
  if (from.costs.empty() && !by_step) return absl::FailedPreconditionError("the first trace has no events");
  if (to.costs.empty() && !by_step) return absl::FailedPreconditionError("the second trace has no events");
  diff.steps_before = from.steps;
  diff.steps_after = to.steps;
  for (auto& [key, samples] : from.costs) {
    const Samples& later = to.costs[key];
    if (diff.basis == DiffBasis::kCall && later.calls > 0) samples.scale = later.calls;
  }
  for (const auto& [key, samples] : to.costs) from.costs.try_emplace(key);

  if (by_step) {
    diff.whole = Test(from.step_time, to.step_time, kFalseAlarms, kLeastOfWhole, 0, /*exact_totals=*/false);
    diff.whole.name = "step";
  } else {
    diff.whole = TestSum(from, to);
  }
  // Only a name with some weight could pass, so the others do not raise the bar.
  const double least = kLeastOfWhole * diff.whole.before;
  const auto tested = std::ranges::count_if(to.costs, [&](const auto& entry) {
    return std::max(entry.second.Estimated(0).mean, from.costs[entry.first].Estimated(0).mean) > least;
  });
  for (const auto& [key, samples] : to.costs) {
    Change& change = diff.changes.emplace_back(Test(from.costs[key], samples,
                                                    kFalseAlarms / static_cast<double>(std::max<ptrdiff_t>(tested, 1)),
                                                    kLeastOfOwn, least, !by_step));
    std::tie(change.name, change.kind) = key;
  }
  std::ranges::stable_sort(diff.changes, {}, [](const Change& change) {
    return std::pair(change.verdict == Verdict::kNoise, -std::abs(change.effect()));
  });
  return diff;
}

}  // namespace fleetprof::trace
