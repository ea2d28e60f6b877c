#include "trace/model/process_builder.h"

#include <algorithm>
#include <numeric>
#include <tuple>
#include <utility>

#include "absl/strings/str_cat.h"

namespace fleetprof::trace {
namespace {

template <typename T>
void Reorder(Column<T>& column, const Column<uint32_t>& order) {
  if (column.empty()) return;
  Column<T> sorted;
  for (const uint32_t index : order) sorted.Add(column.GetOr(index));
  column = std::move(sorted);
}

void Sort(Track& track) {
  const auto before = [&](uint32_t a, uint32_t b) {
    return track.start[a] != track.start[b] ? track.start[a] < track.start[b] : track.duration[a] > track.duration[b];
  };
  uint32_t sorted = 1;
  while (sorted < track.size() && !before(sorted, sorted - 1)) ++sorted;
  if (sorted >= track.size()) return;
  Column<uint32_t> order;
  order.Resize(track.size());
  std::iota(order.begin(), order.end(), 0);
  std::stable_sort(order.begin(), order.end(), before);
  Reorder(track.start, order);
  Reorder(track.duration, order);
  Reorder(track.label, order);
  Reorder(track.id_of, order);
  Reorder(track.args, order);
}

void Nest(Track& track) {
  for (uint32_t i = 0; i < track.size(); ++i) {
    uint32_t around = i == 0 ? kNoEvent : i - 1;
    while (around != kNoEvent && (track.end(around) < track.end(i) || track.end(around) <= track.start[i])) {
      around = track.parent[around];
    }
    track.parent.Add(around);
  }
}

uint32_t Bind(const Track& track, const FlowEnd& end) {
  const auto first = static_cast<uint32_t>(std::ranges::lower_bound(track.start, end.time) - track.start.begin());
  const auto after = static_cast<uint32_t>(std::ranges::upper_bound(track.start, end.time) - track.start.begin());
  switch (end.binding) {
    case FlowEnd::kNext:
      return first < track.size() ? first : kNoEvent;
    case FlowEnd::kEnclosing:
      return first < after ? after - 1 : track.EventAt(end.time);
    case FlowEnd::kExact:
      break;
  }
  const int64_t* found =
      std::lower_bound(track.duration.begin() + first, track.duration.begin() + after, end.duration, std::greater());
  return found == track.duration.begin() + after ? kNoEvent : static_cast<uint32_t>(found - track.duration.begin());
}

}  // namespace

uint32_t ProcessBuilder::AddTrack(TrackInfo info) {
  static_cast<TrackInfo&>(process_.tracks.emplace_back()) = std::move(info);
  return static_cast<uint32_t>(process_.tracks.size() - 1);
}

absl::Status ProcessBuilder::Measure() {
  struct Span {
    int64_t begin = 2 * kMaxTime;
    int64_t end = -kMaxTime;
  } all, work;
  int64_t total = 0;
  for (const Track& track : process_.tracks) {
    Span span;
    for (uint32_t i = 0; i < track.size(); ++i) {
      span = {std::min(span.begin, track.start[i]), std::max(span.end, track.end(i))};
      total += track.duration[i];
      if (total > kMaxTime) return absl::OutOfRangeError("its durations add up to more than 126 years");
    }
    all = {std::min(all.begin, span.begin), std::max(all.end, span.end)};
    if (track.kind != TrackKind::kMarkers) work = {std::min(work.begin, span.begin), std::max(work.end, span.end)};
  }
  if (all.begin > all.end) return absl::OkStatus();
  if (all.end - kMaxTime > all.begin) return absl::OutOfRangeError("its events span more than 126 years");
  if (work.begin > work.end) work = all;
  process_.begin = work.begin;
  process_.end = work.end;
  return absl::OkStatus();
}

void ProcessBuilder::LinkLaunches() {
  if (std::ranges::none_of(process_.tracks, [](const Track& track) { return track.kind == TrackKind::kStream; }))
    return;
  struct Launch {
    uint64_t id;
    EventRef event;
  };
  Column<Launch> launches;
  for (uint32_t t = 0; t < process_.tracks.size(); ++t) {
    const Track& track = process_.tracks[t];
    for (uint32_t i = 0; track.on_host() && i < track.id_of.size(); ++i) {
      if (track.id_of[i] != 0 && symbols_->label(track.label[i]).kind == Kind::kRuntime) {
        launches.Add({track.id_of[i], {t, i}});
      }
    }
  }
  const auto before = [](const Launch& a, const Launch& b) {
    return std::tie(a.id, a.event) < std::tie(b.id, b.event);
  };
  if (!std::is_sorted(launches.begin(), launches.end(), before)) std::sort(launches.begin(), launches.end(), before);
  for (Track& stream : process_.tracks) {
    if (stream.kind != TrackKind::kStream) continue;
    for (const uint64_t id : stream.id_of) {
      const Launch* found = std::ranges::lower_bound(launches, id, {}, &Launch::id);
      stream.launch.Add(found != launches.end() && found->id == id ? found->event : EventRef{});
    }
  }
}

void ProcessBuilder::JoinFlows() {
  std::ranges::sort(flow_ends_, [](const FlowEnd& a, const FlowEnd& b) {
    // An end that names its event exactly may start before its source does, as a consumer that was already waiting.
    const auto order = [](const FlowEnd& end) {
      return std::tuple(end.key, end.binding == FlowEnd::kExact ? end.role : 0, end.time, end.role);
    };
    return order(a) < order(b);
  });
  EventRef source;
  for (size_t i = 0; i < flow_ends_.size(); ++i) {
    const FlowEnd& end = flow_ends_[i];
    if (i > 0 && end.key != flow_ends_[i - 1].key) source = {};
    const EventRef event = {end.track, Bind(process_.tracks[end.track], end)};
    if (end.role != FlowEnd::kSource && source && event && source != event) process_.flows.push_back({source, event});
    if (end.role != FlowEnd::kTarget) source = event;
  }
}

absl::StatusOr<Process> ProcessBuilder::Finish() && {
  std::vector<uint32_t> kept_as;
  kept_as.reserve(process_.tracks.size());
  uint32_t kept = 0;
  for (const Track& track : process_.tracks) kept_as.push_back(track.size() == 0 ? kNoEvent : kept++);
  std::erase_if(process_.tracks, [](const Track& track) { return track.size() == 0; });
  for (FlowEnd& end : flow_ends_) end.track = kept_as[end.track];
  std::erase_if(flow_ends_, [](const FlowEnd& end) { return end.track == kNoEvent; });

  if (absl::Status measured = Measure(); !measured.ok()) return measured;
  // Files describe every device of the machine, used or not.
  std::map<int64_t, Device> described = std::exchange(process_.devices, {});
  for (Track& track : process_.tracks) {
    Sort(track);
    if (track.kind == TrackKind::kThread || track.kind == TrackKind::kMarkers) Nest(track);
    if (track.device) process_.devices.try_emplace(*track.device, std::move(described[*track.device]));
  }
  LinkLaunches();
  JoinFlows();
  return std::move(process_);
}

}  // namespace fleetprof::trace
