#include "trace/analysis/summary.h"

#include <algorithm>
#include <map>

#include "absl/container/flat_hash_map.h"
#include "trace/analysis/findings.h"
#include "trace/analysis/losses.h"
#include "trace/analysis/steps.h"
#include "trace/analysis/thread_states.h"
#include "trace/model/classify.h"

namespace fleetprof::trace {
namespace {

using TimeByName = absl::flat_hash_map<std::string_view, int64_t>;

template <typename Row, typename Time>
void SortByTime(std::vector<Row>& rows, Time time) {
  std::ranges::stable_sort(
      rows, [&](const Row& a, const Row& b) { return a.*time != b.*time ? a.*time > b.*time : a.name < b.name; });
}

// Gives labels that differ only in their details one row.
template <typename Row>
class RowIndex {
 public:
  RowIndex(const Symbols& symbols, std::vector<Row>& rows)
      : symbols_(symbols), rows_(rows), of_label_(symbols.label_count(), kNoEvent) {}

  uint32_t Find(LabelId id) {
    if (of_label_[id] != kNoEvent) return of_label_[id];
    const Label& label = symbols_.label(id);
    const std::string_view name = NameWithoutNumber(symbols_, label);
    const auto [entry, added] = of_name_.try_emplace({name, label.kind}, rows_.size());
    if (added) rows_.push_back({.name = std::string(name), .kind = label.kind});
    return of_label_[id] = entry->second;
  }

 private:
  const Symbols& symbols_;
  std::vector<Row>& rows_;
  std::vector<uint32_t> of_label_;
  absl::flat_hash_map<std::pair<std::string_view, Kind>, uint32_t> of_name_;
};

class Summarizer {
 public:
  Summarizer(const Symbols& symbols, const Process& process, Summary& summary)
      : symbols_(symbols), process_(process), steps_(symbols, process), step_time_(steps_.Time()), summary_(summary) {}

  void Run() {
    MeasureSteps();
    summary_.devices = MeasureDevices(symbols_, process_, step_time_);
    for (DeviceTime& device : summary_.devices) {
      if (device.longest_gap > 0) device.longest_gap_start -= process_.begin;
    }
    MeasureHost(MeasureKernels());
    MeasureOperatorShare();
  }

 private:
  void MeasureSteps() {
    std::map<std::string_view, std::vector<uint32_t>> by_name;
    for (uint32_t i = 0; i < steps_.size(); ++i) by_name[steps_.NameOf(steps_.all()[i])].push_back(i);
    const auto duration = [&](uint32_t i) { return steps_.all()[i].duration; };
    // Explaining a step takes a pass over the trace, so only the weightiest kinds get one.
    std::vector<std::pair<std::string_view, std::vector<uint32_t>>> groups(std::move_iterator(by_name.begin()),
                                                                           std::move_iterator(by_name.end()));
    std::ranges::stable_sort(groups, std::greater(), [](const auto& group) { return group.second.size(); });
    for (const auto& [name, members] : groups) {
      Column<int64_t> durations;
      for (const uint32_t i : members) durations.Add(duration(i));
      const uint32_t slowest = std::ranges::max(members, {}, duration);
      const Step& step = steps_.all()[slowest];
      StepTimes& times = summary_.steps.emplace_back(StepTimes{
          std::string(name), Describe(durations), {step.start - process_.begin, step.duration}, steps_.NumberOf(step)});
      if (summary_.steps.size() <= kStepKindsExplained && HasOutlier(times.time)) {
        times.slowest_cause = Compare(slowest, *std::ranges::find(members, times.time.p50, duration));
      }
    }
  }

  std::optional<NamedTime> Compare(uint32_t slow, uint32_t usual) const {
    TimeByName excess;
    for (const Track& track : process_.tracks) {
      if (!track.on_host() && track.kind != TrackKind::kStream) continue;
      const Column<int64_t> self = SelfTimes(track);
      for (uint32_t i = 0; i < track.size(); ++i) {
        const auto within = [&](uint32_t step) {
          return track.start[i] >= steps_.all()[step].start && track.start[i] < steps_.all()[step].end();
        };
        if (track.on_host() && !within(slow) && !within(usual)) continue;
        const Label& label = symbols_.label(track.label[i]);
        // A wait for the device grows with whichever kernel did.
        if (label.kind == Kind::kRuntime && WaitsForDevice(symbols_.text(label.name))) continue;
        if (label.kind == Kind::kStep && track.kind == TrackKind::kAsync) continue;
        const std::optional<uint32_t> step = steps_.Find(track, i);
        if (step == slow || step == usual)
          excess[NameWithoutNumber(symbols_, label)] += step == slow ? self[i] : -self[i];
      }
    }
    if (excess.empty()) return std::nullopt;
    const auto most =
        std::ranges::max_element(excess, {}, [](const auto& entry) { return std::pair(entry.second, entry.first); });
    if (most->second < (steps_.all()[slow].duration - steps_.all()[usual].duration) / 4) return std::nullopt;
    return NamedTime{std::string(most->first), most->second};
  }

  // Returns the device time of each operator.
  TimeByName MeasureKernels() {
    std::vector<KernelTime>& kernels = summary_.kernels;
    RowIndex index(symbols_, kernels);
    absl::flat_hash_map<std::pair<uint32_t, StringId>, int64_t> launched;
    for (const Track& stream : process_.tracks) {
      for (uint32_t i = 0; stream.kind == TrackKind::kStream && i < stream.size(); ++i) {
        const uint32_t row = index.Find(stream.label[i]);
        KernelTime& kernel = kernels[row];
        const int64_t duration = stream.duration[i];
        kernel.min = kernel.calls++ == 0 ? duration : std::min(kernel.min, duration);
        kernel.max = std::max(kernel.max, duration);
        kernel.total += duration;
        summary_.device_work += duration;
        if (const StringId op = LaunchingOperator(symbols_, process_, stream, i)) launched[{row, op}] += duration;
      }
    }
    TimeByName of_operator;
    for (const auto& [key, time] : launched) {
      kernels[key.first].launched_by.push_back({std::string(symbols_.text(key.second)), time});
      of_operator[symbols_.text(key.second)] += time;
    }
    for (KernelTime& kernel : kernels) SortByTime(kernel.launched_by, &NamedTime::time);
    SortByTime(kernels, &KernelTime::total);
    return of_operator;
  }

  void MeasureHost(const TimeByName& device_time) {
    std::vector<HostTime>& rows = summary_.host;
    RowIndex on_threads(symbols_, rows), beside_threads(symbols_, rows);
    std::vector<std::pair<const Track*, int64_t>> reach;  // Of each row's calls so far.
    for (const Track& track : process_.tracks) {
      if (!track.on_host()) continue;
      const bool async = track.kind == TrackKind::kAsync;
      const Column<int64_t> self = SelfTimes(track);
      Coverage busy;
      for (uint32_t i = 0; i < track.size(); ++i) {
        const Label& label = symbols_.label(track.label[i]);
        if (label.instant || (async && label.kind == Kind::kStep)) continue;
        const uint32_t index = (async ? beside_threads : on_threads).Find(track.label[i]);
        HostTime& row = rows[index];
        row.async = async;
        ++row.calls;
        row.self += self[i];
        if (!async) summary_.host_work += self[i];
        if (track.duration[i] > row.longest.duration)
          row.longest = {track.start[i] - process_.begin, track.duration[i]};
        reach.resize(rows.size());
        if (async || reach[index].first != &track || track.end(i) > reach[index].second) {
          row.total += track.duration[i];
          reach[index] = {&track, track.end(i)};
        }
        busy.Add(track.start[i], track.end(i));
      }
      if (!async) summary_.threads.push_back({track.name, track.size(), busy.total()});
    }
    for (HostTime& row : rows) {
      if (const auto found = device_time.find(row.name); found != device_time.end()) row.device = found->second;
    }
    SortByTime(rows, &HostTime::self);
    SortByTime(summary_.threads, &ThreadTime::busy);
  }

  void MeasureOperatorShare() {
    summary_.measured_time = steps_.empty() ? summary_.duration : step_time_.total();
    Coverage operators, collectives;
    Column<int64_t> durations;
    const auto add = [&](Coverage& coverage, int64_t start, int64_t end) {
      const int64_t added = coverage.Add(start, end);
      return steps_.empty() || added == 0 ? added : step_time_.Overlap(end - added, end);
    };
    ForEachInOrder(process_, std::mem_fn(&Track::on_host), [&](const Track& track, uint32_t i) {
      const Kind kind = symbols_.label(track.label[i]).kind;
      if (kind != Kind::kOperator && kind != Kind::kCollective) return;
      summary_.in_operators += add(operators, track.start[i], track.end(i));
      if (kind == Kind::kCollective) summary_.in_collectives += add(collectives, track.start[i], track.end(i));
      const uint32_t parent = track.parent.GetOr(i, kNoEvent);
      if (kind == Kind::kOperator &&
          (parent == kNoEvent || symbols_.label(track.label[parent]).kind != Kind::kOperator)) {
        durations.Add(track.duration[i]);
      }
    });
    summary_.operator_time = Describe(durations);
  }

  const Symbols& symbols_;
  const Process& process_;
  const Steps steps_;
  const IntervalSet step_time_;
  Summary& summary_;
};

}  // namespace

Summary Summarize(const Symbols& symbols, const Process& process, size_t top) {
  Summary summary = {.name = process.Name(),
                     .file = process.file,
                     .format = process.format,
                     .identity = process.identity,
                     .start_unix_ns = process.epoch_unix_ns + process.begin,
                     .duration = process.end - process.begin,
                     .events = process.event_count(),
                     .steps_inferred_from = process.steps_inferred_from,
                     .report = process.report,
                     .losses = DescribeLosses(process)};
  Summarizer(symbols, process, summary).Run();
  summary.thread_states = JudgeThreads(symbols, process);
  if (summary.thread_states != nullptr) summary.whereabouts = WhereaboutsOf(*summary.thread_states);
  if (summary.report) summary.report->threads.reset();
  summary.findings = MakeFindings(summary);
  const auto keep_top = [&](auto& rows) {
    if (top != 0 && rows.size() > top) rows.resize(top), rows.shrink_to_fit();
  };
  keep_top(summary.kernels);
  keep_top(summary.host);
  keep_top(summary.threads);
  return summary;
}

}  // namespace fleetprof::trace
