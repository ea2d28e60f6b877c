#include "trace/model/trace.h"

#include <algorithm>
#include <array>

#include "absl/strings/str_cat.h"

namespace fleetprof::trace {
namespace {

constexpr std::array<std::string_view, 5> kTrackKindNames = {"thread", "async", "stream", "markers", "counters"};

}  // namespace

std::string_view TrackKindName(TrackKind kind) { return kTrackKindNames[static_cast<size_t>(kind)]; }

std::optional<TrackKind> TrackKindFromName(std::string_view name) {
  const auto* found = std::ranges::find(kTrackKindNames, name);
  if (found == kTrackKindNames.end()) return std::nullopt;
  return static_cast<TrackKind>(found - kTrackKindNames.begin());
}

uint32_t Track::EventAt(int64_t time) const {
  const auto after = static_cast<uint32_t>(std::ranges::upper_bound(start, time) - start.begin());
  uint32_t index = after == 0 ? kNoEvent : after - 1;
  while (index != kNoEvent && end(index) <= time) index = parent.GetOr(index, kNoEvent);
  return index;
}

std::optional<int64_t> Track::step_number(uint32_t index) const {
  if (id_of.GetOr(index) == 0) return std::nullopt;
  return static_cast<int64_t>(id_of[index] - 1);
}

std::string Process::Name() const {
  if (identity.rank) return absl::StrCat("rank ", *identity.rank);
  if (identity.pid != 0) return absl::StrCat(identity.host, identity.host.empty() ? "" : " ", "pid ", identity.pid);
  if (!identity.command.empty()) return identity.command;
  return file.substr(file.rfind('/') + 1);
}

uint64_t Process::event_count() const {
  uint64_t count = 0;
  for (const Track& track : tracks) count += track.size();
  return count;
}

Column<int64_t> SelfTimes(const Track& track) {
  Column<int64_t> self;
  self.Append(track.duration);
  // Siblings may overlap, so each open parent remembers how far its children reach.
  std::vector<std::pair<uint32_t, int64_t>> open;
  for (uint32_t i = 0; i < track.parent.size(); ++i) {
    while (!open.empty() && open.back().first != track.parent[i]) open.pop_back();
    if (!open.empty()) {
      auto& [parent, covered] = open.back();
      self[parent] -= std::max<int64_t>(0, track.end(i) - std::max(covered, track.start[i]));
      covered = std::max(covered, track.end(i));
    }
    open.emplace_back(i, track.start[i]);
  }
  return self;
}

StringId LaunchingOperator(const Symbols& symbols, const Process& process, const Track& stream, uint32_t index) {
  // Bounds the walk, so that time stays linear however deep a file nests.
  constexpr int kMaxDepth = 256;
  StringId scope = 0;
  if (const EventRef launch = stream.launch.GetOr(index)) {
    const Track& thread = process.tracks[launch.track];
    uint32_t around = thread.parent.GetOr(launch.index, kNoEvent);
    for (int depth = 0; around != kNoEvent && depth < kMaxDepth; around = thread.parent[around], ++depth) {
      const Label& label = symbols.label(thread.label[around]);
      if (label.kind == Kind::kOperator || label.kind == Kind::kCollective) return label.name;
      if (label.kind == Kind::kScope && scope == 0) scope = label.name;
    }
  }
  const StringId named = symbols.label(stream.label[index]).op;
  return named != 0 ? named : scope;
}

}  // namespace fleetprof::trace
