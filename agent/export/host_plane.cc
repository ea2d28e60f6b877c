#include "agent/export/host_plane.h"

#include <algorithm>
#include <map>
#include <vector>

#include "absl/strings/str_cat.h"
#include "agent/export/lanes.h"
#include "agent/export/thread_walk.h"
#include "trace/xplane_names.h"

namespace fleetprof::agent {
namespace {

namespace xplane = trace::xplane;

// Above every thread id.
constexpr int64_t kFirstExtraId = 1 << 23;

class HostPlane : public Plane {
 public:
  HostPlane(const Recording& recording, std::span<const Activity> activities, const Slice& slice, const TimeAxis& axis)
      : facts_{recording, axis} {
    std::map<int64_t, HostTrack> tracks;
    for (const Segment& segment : recording.segments()) {
      if (slice.Holds(axis.scale.Nanoseconds(segment.record().base_ticks)))
        tracks[segment.record().thread_id].segments.push_back(&segment);
    }
    for (const Activity& activity : activities) {
      for (const Activity::Track& track : activity.tracks) {
        if (!IsOnDevice(track.kind) && !slice.Of(track).empty())
          TrackFor(activity, track, tracks).calls.push_back({&activity, slice.Of(track)});
      }
    }
    for (auto& [id, track] : tracks) {
      track.id = id;
      if (const auto given = recording.thread_names().find(id); given != recording.thread_names().end())
        track.name = absl::StrCat(given->second, "/", id);
      // Threads often name themselves after they start, so the last name counts.
      if (track.name.empty())
        track.name = absl::StrCat(track.segments.empty() ? "thread" : track.segments.back()->thread_name(), "/", id);
      tracks_.push_back(std::move(track));
    }
    FindStepsToLink();
  }

  std::string Fields() const override { return wire::TextField(wire::kPlaneName, xplane::kHostPlane); }
  std::span<const std::string_view> FixedStats() const override { return HostStats(); }
  size_t TrackCount() const override { return tracks_.size(); }
  void Walk(size_t track, LineSink& sink) const override { WalkThread(facts_, tracks_[track], sink); }

  Line LineOf(size_t track, uint32_t lane) const override {
    std::string name = lane == Lanes::kCounters ? std::string(xplane::kCounterLine) : tracks_[track].name;
    if (lane >= Lanes::kFirstSide) absl::StrAppend(&name, xplane::kAsyncLineInfix, lane - Lanes::kFirstSide + 1, ")");
    return {tracks_[track].id, name};
  }

 private:
  static HostTrack& TrackFor(const Activity& activity, const Activity::Track& track,
                             std::map<int64_t, HostTrack>& tracks) {
    if (track.kind == WorkKind::kCall) return tracks[track.queue];
    const bool is_sync = track.kind == WorkKind::kSync;
    const auto source = static_cast<uint8_t>(activity.source);
    HostTrack& extra = tracks[kFirstExtraId + 2 * source + (is_sync ? 0 : 1)];
    extra.name = absl::StrCat(activity.source_name, is_sync ? xplane::kSyncLineSuffix : xplane::kOverheadLineSuffix);
    return extra;
  }

  void FindStepsToLink() {
    const auto has_calls = [](const HostTrack& track) { return !track.calls.empty() && track.id < kFirstExtraId; };
    if (facts_.recording.steps().count == 0 || std::ranges::none_of(tracks_, has_calls)) return;
    std::vector<HostFacts::Step> steps;
    for (const HostTrack& track : tracks_) {
      const size_t before = steps.size();
      for (const Segment* segment : track.segments) {
        facts_.recording.ForEachEvent(*segment, [&](const RecordedEvent& event) {
          if (event.unfinished || !facts_.recording.IsStep(event.name_record)) return;
          steps.push_back(
              {facts_.axis.scale.Nanoseconds(event.start_ticks), facts_.axis.scale.Nanoseconds(event.end_ticks)});
        });
      }
      if (steps.size() == before) continue;
      if (before > 0) return;
      facts_.step_thread = track.id;
    }
    const auto needs_link = [&](const HostTrack& track) { return has_calls(track) && track.id != facts_.step_thread; };
    if (std::ranges::any_of(tracks_, needs_link)) facts_.steps = std::move(steps);
  }

  HostFacts facts_;
  std::vector<HostTrack> tracks_;
};

}  // namespace

std::unique_ptr<Plane> MakeHostPlane(const Recording& recording, std::span<const Activity> activities,
                                     const Slice& slice, const TimeAxis& axis) {
  return std::make_unique<HostPlane>(recording, activities, slice, axis);
}

}  // namespace fleetprof::agent
