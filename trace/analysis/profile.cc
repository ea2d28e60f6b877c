#include "trace/analysis/profile.h"

#include <algorithm>
#include <map>
#include <random>

#include "absl/container/flat_hash_map.h"
#include "trace/analysis/steps.h"
#include "trace/model/classify.h"

namespace fleetprof::trace {
namespace {

class Profiler {
 public:
  Profiler(const Symbols& symbols, const Process& process, bool by_shape, Profile& profile)
      : symbols_(symbols), process_(process), steps_(symbols, process), by_shape_(by_shape), profile_(profile) {}

  void Run() {
    MeasureSteps();
    ListCollectives();
    for (const Track& track : process_.tracks) {
      if (track.on_host() || track.kind == TrackKind::kStream) MeasureCosts(track);
    }
    std::ranges::sort(profile_.costs, {}, &Cost::key);
    Coverage traced, traced_among_steps;
    ForEachInOrder(
        process_, [](const Track& track) { return track.on_host() || track.kind == TrackKind::kStream; },
        [&](const Track& track, uint32_t i) {
          const bool is_frame = track.kind == TrackKind::kAsync && symbols_.label(track.label[i]).kind == Kind::kStep;
          if (is_frame) return;
          traced.Add(track.start[i], track.end(i));
          traced_among_steps.Add(std::clamp(track.start[i], steps_begin_, steps_end_),
                                 std::clamp(track.end(i), steps_begin_, steps_end_));
        });
    profile_.untraced = profile_.duration - traced.total();
    profile_.untraced_among_steps = steps_end_ - steps_begin_ - traced_among_steps.total();
  }

 private:
  size_t BatchOf(size_t step) const { return step * steps_in_batch_.size() / steps_.size(); }

  void MeasureSteps() {
    steps_in_batch_.resize(std::min(steps_.size(), Profile::kMaxBatches));
    profile_.step_time_by_batch.resize(steps_in_batch_.size());
    for (size_t i = 0; i < steps_.size(); ++i) ++steps_in_batch_[BatchOf(i)];
    for (size_t i = 0; i < steps_.size(); ++i) {
      const Step& step = steps_.all()[i];
      if (i == 0) steps_begin_ = steps_end_ = step.start;
      steps_end_ = std::max(steps_end_, step.end());
      profile_.step_starts.push_back(step.start);
      profile_.step_times.push_back(step.duration);
      profile_.step_time_by_batch[BatchOf(i)] += static_cast<double>(step.duration) / steps_in_batch_[BatchOf(i)];
    }
  }

  void ListCollectives() {
    std::map<std::string_view, std::vector<CollectiveCall>> by_name;
    for (const Kind wanted : {Kind::kCommunication, Kind::kCollective}) {
      if (!by_name.empty()) break;
      Coverage coverage;
      const auto chosen = [&](const Track& track) {
        return wanted == Kind::kCollective ? track.on_host() : track.kind == TrackKind::kStream;
      };
      ForEachInOrder(process_, chosen, [&](const Track& track, uint32_t i) {
        const Label& label = symbols_.label(track.label[i]);
        if (label.kind != wanted) return;
        if (wanted == Kind::kCollective && OnlyQueues(symbols_.text(label.name))) {
          profile_.has_unseen_collectives = true;
          return;
        }
        in_collectives_.Add(track.start[i], track.end(i));
        const int64_t time = coverage.Add(track.start[i], track.end(i));
        if (!label.unfinished) by_name[symbols_.text(label.name)].push_back({track.end(i), time});
      });
    }
    for (auto& [name, calls] : by_name) profile_.collectives.push_back({std::string(name), std::move(calls)});
  }

  Cost& Find(LabelId id) {
    const auto [known, is_new] = of_label_.try_emplace(id);
    if (is_new) {
      const Label& label = symbols_.label(id);
      const std::string_view name = NameWithoutNumber(symbols_, label);
      const StringId shape = by_shape_ ? label.shape : 0;
      const auto [entry, added] = of_key_.try_emplace({name, label.kind, shape}, profile_.costs.size());
      if (added) profile_.costs.push_back({std::string(name), label.kind, std::string(symbols_.text(shape))});
      known->second = entry->second;
    }
    return profile_.costs[known->second];
  }

  // A thread that waits for a collective is in no operator, but it may be in a scope, a function or just its step.
  Column<int64_t> WaitingTimes(const Track& track) const {
    Column<int64_t> waiting;
    if (in_collectives_.total() == 0 || track.kind != TrackKind::kThread) return waiting;
    waiting.Resize(track.size());
    for (uint32_t i = 0; i < track.size(); ++i) {
      const int64_t overlap = in_collectives_.Overlap(track.start[i], track.end(i));
      waiting[i] += overlap;
      if (track.parent[i] != kNoEvent) waiting[track.parent[i]] -= overlap;
    }
    return waiting;
  }

  void MeasureCosts(const Track& track) {
    const Column<int64_t> self = SelfTimes(track);
    const Column<int64_t> waiting = WaitingTimes(track);
    for (uint32_t i = 0; i < track.size(); ++i) {
      const Label& label = symbols_.label(track.label[i]);
      if (label.instant || (track.kind == TrackKind::kAsync && label.kind == Kind::kStep)) continue;
      Cost& cost = Find(track.label[i]);
      cost.async = track.kind == TrackKind::kAsync;
      const int64_t own =
          self[i] - (label.kind == Kind::kOperator ? 0 : std::clamp<int64_t>(waiting.GetOr(i), 0, self[i]));
      ++cost.calls;
      cost.self += self[i];
      cost.own += own;
      if (track.start[i] >= steps_begin_ && track.end(i) <= steps_end_) cost.own_among_steps += own;
      if (cost.sample.size() < Profile::kSampledCalls) {
        cost.sample.push_back(static_cast<float>(self[i]));
      } else if (const uint64_t slot = random_() % cost.calls; slot < Profile::kSampledCalls) {
        cost.sample[slot] = static_cast<float>(self[i]);
      }
      const std::optional<uint32_t> step = steps_.Find(track, i);
      if (!step) continue;
      ++cost.calls_in_steps;
      if (cost.calls_in_steps == 1) cost.by_batch.resize(steps_in_batch_.size());
      cost.by_batch[BatchOf(*step)] +=
          static_cast<float>(static_cast<double>(self[i]) / steps_in_batch_[BatchOf(*step)]);
    }
  }

  const Symbols& symbols_;
  const Process& process_;
  const Steps steps_;
  const bool by_shape_;
  Profile& profile_;
  std::vector<uint32_t> steps_in_batch_;
  int64_t steps_begin_ = 0;
  int64_t steps_end_ = 0;
  IntervalSet in_collectives_;
  absl::flat_hash_map<LabelId, size_t> of_label_;
  absl::flat_hash_map<std::tuple<std::string_view, Kind, StringId>, size_t> of_key_;
  std::mt19937_64 random_;  // Its fixed seed gives one trace one profile.
};

}  // namespace

Profile MakeProfile(const Symbols& symbols, const Process& process, bool by_shape) {
  Profile profile = {.name = process.Name(),
                     .file = process.file,
                     .identity = process.identity,
                     .epoch_unix_ns = process.epoch_unix_ns,
                     .duration = process.end - process.begin};
  Profiler(symbols, process, by_shape, profile).Run();
  return profile;
}

}  // namespace fleetprof::trace
