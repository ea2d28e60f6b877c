#include "trace/analysis/steps.h"

#include <algorithm>

#include "trace/model/classify.h"

namespace fleetprof::trace {
namespace {

// How many overlapping steps are tried for an event of a thread that has none.
constexpr int kMaxConcurrent = 16;

// When torch.profiler stops, it ends the step that it has just begun.
bool IsStub(const Symbols& symbols, const Track& track, uint32_t index) {
  const bool empty = index + 1 == track.size() || track.start[index + 1] >= track.end(index);
  return empty && SplitStepName(symbols.name(track.label[index])).number;
}

}  // namespace

Steps::Steps(const Symbols& symbols, const Process& process) : symbols_(symbols), process_(process) {
  for (uint32_t t = 0; t < process.tracks.size(); ++t) {
    const Track& track = process.tracks[t];
    const size_t first = steps_.size();
    for (uint32_t i = 0; track.on_host() && i < track.size(); ++i) {
      const Label& label = symbols.label(track.label[i]);
      if (label.kind != Kind::kStep || label.unfinished || label.instant) continue;
      const bool nested =
          track.kind == TrackKind::kThread && steps_.size() > first && track.end(i) <= steps_.back().end();
      if (!nested) steps_.push_back({track.start[i], track.duration[i], {t, i}});
    }
    if (steps_.size() >= first + 2 && steps_.back().duration < steps_[steps_.size() - 2].duration / 10 &&
        IsStub(symbols, track, steps_.back().event.index)) {
      steps_.pop_back();
    }
  }
  if (!std::ranges::is_sorted(steps_, {}, &Step::start)) std::ranges::stable_sort(steps_, {}, &Step::start);
  for (uint32_t i = 0; i < steps_.size(); ++i) of_track_[&process.tracks[steps_[i].event.track]].push_back(i);
}

std::string_view Steps::NameOf(const Step& step) const {
  return SplitStepName(symbols_.name(process_.tracks[step.event.track].label[step.event.index])).stem;
}

std::optional<int64_t> Steps::NumberOf(const Step& step) const {
  return process_.tracks[step.event.track].step_number(step.event.index);
}

std::optional<uint32_t> Steps::Find(const Track& track, uint32_t index) const {
  if (const EventRef launch = track.launch.GetOr(index)) return Find(process_.tracks[launch.track], launch.index);
  const int64_t time = track.start[index];
  if (const auto own = of_track_.find(&track); own != of_track_.end()) {
    const auto after = std::ranges::upper_bound(own->second, time, {}, [&](uint32_t i) { return steps_[i].start; });
    if (after == own->second.begin() || steps_[after[-1]].end() <= time) return std::nullopt;
    return after[-1];
  }
  auto step = std::ranges::upper_bound(steps_, time, {}, &Step::start);
  for (int tried = 0; step != steps_.begin() && tried < kMaxConcurrent; ++tried) {
    if ((--step)->end() > time) return static_cast<uint32_t>(step - steps_.begin());
  }
  return std::nullopt;
}

IntervalSet Steps::Time() const {
  IntervalSet time;
  for (const Step& step : steps_) time.Add(step.start, step.end());
  return time;
}

}  // namespace fleetprof::trace
