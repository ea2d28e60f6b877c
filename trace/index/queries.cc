#include "trace/index/queries.h"

#include <algorithm>
#include <ranges>

#include "absl/strings/match.h"

namespace fleetprof::trace::lod {
namespace {

uint64_t FirstFrom(std::span<const Slice> slices, int64_t time) {
  return static_cast<uint64_t>(std::ranges::lower_bound(slices, time, {}, &Slice::start) - slices.begin());
}

uint64_t FirstAfter(std::span<const Slice> slices, int64_t time) {
  return static_cast<uint64_t>(std::ranges::upper_bound(slices, time, {}, &Slice::start) - slices.begin());
}

bool Nests(const TrackRecord& track) {
  return track.style == TrackStyle::kThread || track.style == TrackStyle::kMarkers;
}

// Leaves out the copies of steps.
template <typename Visitor>
void ForEachRow(const Index& index, std::span<const TrackRecord> tracks, Visitor visit) {
  for (const TrackRecord& track : tracks) {
    if (track.style == TrackStyle::kSteps) continue;
    for (const RowRecord& row : index.rows(track)) visit(row, index.slices(row));
  }
}

// How many slices of a row lie before a position.
uint64_t CountBefore(const RowRecord& row, std::span<const Slice> slices, Search::Position position) {
  const auto first = static_cast<int64_t>(FirstFrom(slices, position.first));
  const auto after = static_cast<int64_t>(FirstAfter(slices, position.first));
  return static_cast<uint64_t>(std::max(first, std::min(position.second - row.first_slice, after)));
}

}  // namespace

std::optional<Placed> SliceAt(const Index& index, const RowRecord& row, int64_t time, int64_t reach) {
  const std::span<const Slice> slices = index.slices(row);
  const uint64_t after = FirstAfter(slices, time);
  const int64_t to_left = after == 0 ? INT64_MAX : std::max<int64_t>(0, Minus(time, slices[after - 1].end()));
  const int64_t to_right = after == slices.size() ? INT64_MAX : Minus(slices[after].start, time);
  if (slices.empty() || std::min(to_left, to_right) > reach) return std::nullopt;
  return index.Place(row, after > 0 && to_left <= to_right ? after - 1 : after);
}

std::vector<Placed> Enclosing(const Index& index, const Placed& inner) {
  std::vector<Placed> stack;
  for (const RowRecord& row : index.rows(*inner.track)) {
    if (&row == inner.row || !Nests(*inner.track)) break;
    const std::optional<Placed> around = SliceAt(index, row, inner.slice->start, 0);
    if (around && around->slice->end() >= inner.slice->end()) stack.push_back(*around);
  }
  return stack;
}

std::vector<std::pair<Placed, Placed>> ArrowsOf(const Index& index, const Placed& slice, size_t limit) {
  std::vector<std::pair<Placed, Placed>> arrows;
  const auto add = [&](std::span<const Link> links, bool outgoing) {
    for (const Link& link : links | std::views::take(limit - arrows.size())) {
      const std::optional<Placed> near = index.Find(link.slice), far = index.Find(link.other);
      if (near && far) arrows.emplace_back(outgoing ? *near : *far, outgoing ? *far : *near);
    }
  };
  add(index.Incoming(slice.id, slice.id + 1), false);
  add(index.Outgoing(slice.id, slice.id + 1), true);
  for (const RowRecord& row : index.rows(*slice.track)) {
    if (&row <= slice.row || !Nests(*slice.track)) continue;
    const auto id_at = [&](int64_t time) {
      return static_cast<SliceId>(row.first_slice + FirstFrom(index.slices(row), time));
    };
    add(index.Outgoing(id_at(slice.slice->start), id_at(slice.slice->end())), true);
  }
  return arrows;
}

std::optional<Placed> SliceWithTimes(const Index& index, const ProcessRecord& process, int64_t start,
                                     int64_t duration) {
  std::optional<Placed> found;
  ForEachRow(index, index.tracks(process), [&](const RowRecord& row, std::span<const Slice> slices) {
    const uint64_t at = FirstFrom(slices, start);
    if (found || at == slices.size() || slices[at].start != start || slices[at].duration != duration) return;
    found = index.Place(row, at);
  });
  return found;
}

std::optional<Placed> LongestNamed(const Index& index, const ProcessRecord& process, std::string_view name) {
  std::optional<Placed> longest;
  const auto consider = [&](const std::optional<Placed>& slice) {
    if (slice && (!longest || slice->slice->duration > longest->slice->duration)) longest = slice;
  };
  for (const LabelRecord& label : index.labels()) {
    if (label.count > 0 && index.text(label.name) == name) consider(index.Find(label.longest));
  }
  if (!longest || &index.processes()[longest->track->process] == &process) return longest;
  // The file's longest is in another of its processes.
  const StringId wanted = index.label(longest->slice->label).name;
  longest.reset();
  ForEachRow(index, index.tracks(process), [&](const RowRecord& row, std::span<const Slice> slices) {
    for (uint64_t at = 0; at < slices.size(); ++at) {
      if (index.label(slices[at].label).name == wanted) consider(index.Place(row, at));
    }
  });
  return longest;
}

Search::Search(const Index& index, std::string_view text) : index_(index) {
  for (const LabelRecord& label : index.labels()) {
    matches_.push_back(label.count > 0 && absl::StrContainsIgnoreCase(index.text(label.name), text));
    if (!matches_.back()) continue;
    count_ += label.count;
    first_start_ = std::min(first_start_, label.first_start);
    last_start_ = std::max(last_start_, label.last_start);
  }
}

std::optional<Placed> Search::Next(const ProcessRecord& process, Position from, int64_t limit) const {
  std::optional<Placed> nearest;
  limit = std::min(limit, last_start_);
  from = std::max(from, {first_start_, -1});
  if (from.first > limit) return nearest;
  ForEachRow(index_, index_.tracks(process), [&](const RowRecord& row, std::span<const Slice> slices) {
    uint64_t at = CountBefore(row, slices, {from.first, from.second + 1});
    while (at < slices.size() && slices[at].start <= limit && !Matches(slices[at])) ++at;
    // Rows come in order of id, so the first of equal starts is the nearest.
    if (at == slices.size() || slices[at].start > limit || (nearest && slices[at].start == limit)) return;
    nearest = index_.Place(row, at);
    limit = slices[at].start;
  });
  return nearest;
}

std::optional<Placed> Search::Previous(const ProcessRecord& process, Position from, int64_t limit) const {
  std::optional<Placed> nearest;
  limit = std::max(limit, first_start_);
  from = std::min(from, {last_start_, UINT32_MAX});
  if (from.first < limit) return nearest;
  ForEachRow(index_, index_.tracks(process), [&](const RowRecord& row, std::span<const Slice> slices) {
    uint64_t end = CountBefore(row, slices, from);
    while (end > 0 && slices[end - 1].start >= limit && !Matches(slices[end - 1])) --end;
    if (end == 0 || slices[end - 1].start < limit) return;
    nearest = index_.Place(row, end - 1);
    limit = slices[end - 1].start;
  });
  return nearest;
}

void Totals::Add(const Totals& more) {
  calls += more.calls;
  total += more.total;
  self += more.self;
  min = std::min(min, more.min);
  max = std::max(max, more.max);
}

void AddTotals(const Index& index, std::span<const TrackRecord> tracks, int64_t from, int64_t to,
               TotalsByName& totals) {
  absl::flat_hash_map<LabelId, Totals> by_label;
  ForEachRow(index, tracks, [&](const RowRecord& row, std::span<const Slice> slices) {
    uint64_t at = FirstFrom(slices, from);
    if (at > 0 && slices[at - 1].end() > from) --at;
    for (; at < slices.size() && slices[at].start < to; ++at) {
      const int64_t duration = slices[at].duration;
      const auto self = static_cast<double>(index.SelfTime(row, at));
      by_label[static_cast<LabelId>(slices[at].label)].Add(
          {1, static_cast<double>(duration), self, duration, duration});
    }
  });
  for (const auto& [id, sum] : by_label) totals[{index.text(index.label(id).name), index.label(id).kind}].Add(sum);
}

}  // namespace fleetprof::trace::lod
