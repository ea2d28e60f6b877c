#include "agent/device/activity.h"

#include <algorithm>
#include <array>
#include <bit>
#include <cstring>
#include <optional>
#include <tuple>

#include "absl/container/flat_hash_map.h"
#include "absl/strings/str_cat.h"
#include "agent/device/callers.h"
#include "agent/device/nearly_sorted.h"
#include "agent/device/work_text.h"

namespace fleetprof::agent {
namespace {

using Entry = Activity::Entry;

constexpr size_t kMaxShapes = size_t{1} << 24;

// What is known of a correlation id.
struct Launch {
  static constexpr uint32_t kAfterStop = ~0U;

  uint32_t correlation;
  uint32_t caller;
};

class Launches {
 public:
  // In nearly ascending runs, each followed by EndRun. One that finds no memory leaves its work with no caller.
  void Add(Launch launch) {
    if (launch.correlation != 0) std::ignore = launches_.Append(launch);
  }

  void EndRun() {
    const auto less = [](const Launch& a, const Launch& b) { return a.correlation < b.correlation; };
    SortNearlySorted(launches_.begin() + sorted_, launches_.end(), less);
    std::inplace_merge(launches_.begin(), launches_.begin() + sorted_, launches_.end(), less);
    sorted_ = launches_.size();
  }

  // Quickest for ids that ascend.
  const Launch* Find(uint32_t correlation) {
    const Launch* const end = launches_.end();
    const bool is_ahead = hint_ < launches_.size() && launches_[hint_].correlation <= correlation;
    const Launch* first = launches_.begin() + (is_ahead ? hint_ : 0);
    ptrdiff_t stride = 1;
    for (; stride < end - first && first[stride].correlation <= correlation; stride *= 2) first += stride;
    first =
        std::ranges::lower_bound(first, first + std::min(stride, end - first), correlation, {}, &Launch::correlation);
    if (first == end || first->correlation != correlation) return nullptr;
    hint_ = static_cast<size_t>(first - launches_.begin());
    return first;
  }

 private:
  MappedVector<Launch> launches_;
  size_t sorted_ = 0;
  size_t hint_ = 0;
};

class Builder {
 public:
  Builder(const Recording& recording, DeviceDecoder& decoder, Activity& activity)
      : recording_(recording),
        decoder_(decoder),
        activity_(activity),
        stop_(recording.stop_unix_ns() - recording.start_unix_ns()) {
    for (const ClockTrack& track : decoder.clocks)
      clocks_.emplace_back(track, recording.snapshot().opened.ticks, recording.scale());
  }

  void Add(const DeviceRecord& record) {
    const auto [start, end] = Times(record);
    if (!start || !end) [[unlikely]] {
      return AddUntimed(record);
    }
    if (*end < 0) return;
    if (*start > stop_ && !IsOnDevice(record.work.kind)) {
      if (record.work.kind == WorkKind::kCall) launches_.Add({record.correlation, Launch::kAfterStop});
      return;
    }
    const int64_t from = std::max<int64_t>(*start, 0);
    activity_.counts.truncated += *end - from > Entry::kLongest ? 1 : 0;
    const auto length = static_cast<uint64_t>(std::clamp<int64_t>(*end - from, 0, Entry::kLongest));
    const std::optional<uint32_t> shape = ShapeOf(record.work);
    if (!shape || !activity_.tracks[activity_.shapes[*shape].track].entries.Append(
                      {from, length, *shape, record.correlation, 0})) {
      ++out_of_memory_;
    }
  }

  void Finish(const std::function<void()>& pace) {
    launches_.EndRun();
    for (const Activity::Track& track : activity_.tracks) {
      SortNearlySorted(track.entries.begin(), track.entries.end(), [](const Entry& a, const Entry& b) {
        return a.start != b.start ? a.start < b.start : a.length > b.length;
      });
      pace();
    }
    FindCallers(recording_, activity_);
    for (const Activity::Track& track : activity_.tracks) {
      if (track.kind != WorkKind::kCall) continue;
      for (const Entry& call : track.entries) launches_.Add({call.correlation, call.caller});
      launches_.EndRun();
      pace();
    }
    for (Activity::Track& track : activity_.tracks) {
      if (IsOnDevice(track.kind)) LinkToLaunches(track);
      activity_.counts.delivered += track.entries.size();
    }
    CountLosses();
  }

 private:
  static constexpr int kSlotBits = 14;

  std::pair<std::optional<int64_t>, std::optional<int64_t>> Times(const DeviceRecord& record) {
    if (record.start == 0 || record.end < record.start) return {};
    for (ClockMap& clock : clocks_) {
      if (const std::optional<int64_t> start = clock.At(record.start)) return {start, clock.At(record.end)};
    }
    return {};
  }

  void AddUntimed(const DeviceRecord& record) {
    if (!IsOnDevice(record.work.kind) || !untimed_.Append(record.correlation)) ++rejected_;
  }

  // Looks among the shapes that were seen lately. One that has been forgotten is stored again, which does no harm.
  std::optional<uint32_t> ShapeOf(const Work& work) {
    uint64_t hash = 0;
    uint64_t factor = 0x9E3779B97F4A7C15;
    for (const uint64_t word : std::bit_cast<std::array<uint64_t, 8>>(work))
      hash += (word ^ word >> 29) * (factor *= 0xD1342543DE82EF95);
    uint32_t* const slots = &recent_[hash >> (64 - kSlotBits) & ~size_t{1}];
    for (const uint32_t slot : {slots[0], slots[1]}) {
      if (slot != 0 && std::memcmp(&activity_.shapes[slot - 1].work, &work, sizeof work) == 0) return slot - 1;
    }
    if (activity_.shapes.size() == kMaxShapes || !activity_.shapes.Append({work, NameOf(work), TrackOf(work)}))
      return std::nullopt;
    slots[1] = std::exchange(slots[0], activity_.shapes.size());
    return slots[0] - 1;
  }

  uint32_t NameOf(const Work& work) {
    const bool is_nameless = IsOnDevice(work.kind) && work.kind != WorkKind::kKernel;
    const uint64_t key = work.kind == WorkKind::kCopy ? static_cast<uint64_t>(work.direction) : work.name_key;
    const auto [entry, added] = names_.try_emplace({work.kind, key}, activity_.names.size());
    if (added)
      activity_.names.push_back(is_nameless ? std::string(FixedName(work)) : Demangle(decoder_.Name(work.kind, key)));
    return entry->second;
  }

  uint32_t TrackOf(const Work& work) {
    const bool on_device = IsOnDevice(work.kind);
    const WorkKind kind = on_device ? WorkKind::kKernel : work.kind;
    const uint16_t device = on_device ? work.device : 0;
    const uint32_t queue = on_device || kind == WorkKind::kCall ? work.queue : 0;
    const auto [entry, added] = tracks_.try_emplace({kind, device, queue}, activity_.tracks.size());
    if (added) activity_.tracks.push_back({kind, device, queue, {}});
    return entry->second;
  }

  // Work that began after the stop belongs to the recording only if its launch does.
  void LinkToLaunches(Activity::Track& track) {
    Entry* kept = track.entries.begin();
    for (Entry entry : track.entries) {
      const Launch* const launch = launches_.Find(entry.correlation);
      const bool was_launched = launch != nullptr && launch->caller != Launch::kAfterStop;
      if (was_launched) entry.caller = launch->caller;
      if (was_launched || entry.start <= stop_) *kept++ = entry;
    }
    track.entries.Truncate(kept);
  }

  void CountLosses() {
    for (const uint32_t correlation : untimed_) {
      const Launch* const launch = launches_.Find(correlation);
      rejected_ += launch == nullptr || launch->caller != Launch::kAfterStop ? 1 : 0;
    }
    rejected_ += decoder_.unfinished;
    activity_.counts.rejected += rejected_;
    if (rejected_ > 0) {
      activity_.notes.emplace_back(
          "Records were rejected for having no valid times. Such work was still running well after the stop, or the "
          "tracer had no memory to time it.");
    }
    if (out_of_memory_ > 0)
      activity_.notes.push_back(absl::StrCat("There was no memory to decode ", out_of_memory_, " records."));
    *activity_.counts.dropped += out_of_memory_;
  }

  const Recording& recording_;
  DeviceDecoder& decoder_;
  Activity& activity_;
  const int64_t stop_;
  std::vector<ClockMap> clocks_;
  std::vector<uint32_t> recent_ = std::vector<uint32_t>(1 << kSlotBits);  // Indexes of shapes, plus 1.
  absl::flat_hash_map<std::pair<WorkKind, uint64_t>, uint32_t> names_;
  absl::flat_hash_map<std::tuple<WorkKind, uint16_t, uint32_t>, uint32_t> tracks_;
  Launches launches_;
  MappedVector<uint32_t> untimed_;  // Their correlation ids.
  uint64_t rejected_ = 0;
  uint64_t out_of_memory_ = 0;
};

}  // namespace

Activity DecodeActivity(const Recording& recording, SourceId source, DeviceDecoder& decoder,
                        const std::function<void()>& pace) {
  Activity activity{.source = source, .devices = decoder.devices, .counts = recording.counts(source)};
  Builder builder(recording, decoder, activity);
  uint64_t damaged = 0;
  for (const Snapshot::Buffer& buffer : recording.snapshot().buffers) {
    if (buffer.source != source) continue;
    damaged += decoder.Decode(buffer.bytes, [&](const DeviceRecord& record) { builder.Add(record); }) ? 0 : 1;
    pace();
  }
  builder.Finish(pace);

  const uint64_t unreturned = recording.snapshot().unreturned[static_cast<size_t>(source)];
  if (damaged > 0)
    activity.notes.push_back(absl::StrCat(damaged, " of the tracer's buffers could not be read to their end."));
  if (unreturned > 0)
    activity.notes.push_back(
        absl::StrCat("The tracer did not return ", unreturned, " of its buffers, so work may be missing."));
  if (damaged > 0 || unreturned > 0 || !decoder.losses_are_known) {
    if (activity.counts.dropped > 0U)
      activity.notes.push_back(absl::StrCat("At least ", *activity.counts.dropped, " records were dropped."));
    activity.counts.dropped.reset();
  }
  return activity;
}

}  // namespace fleetprof::agent
