#include "agent/device/callers.h"

#include <algorithm>
#include <limits>
#include <utility>

#include "absl/container/flat_hash_map.h"

namespace fleetprof::agent {
namespace {

constexpr int64_t kClockErrorNs = 1000;
constexpr int64_t kNever = std::numeric_limits<int64_t>::max();

using CallerIds = absl::flat_hash_map<std::pair<std::string_view, std::string_view>, uint32_t>;

// Goes through one thread's ranges and calls together, in order of time.
class ThreadMerge {
 public:
  ThreadMerge(Activity& activity, CallerIds& ids, const MappedVector<Activity::Entry>& calls)
      : activity_(activity), ids_(ids), next_(calls.begin()), end_(calls.end()) {}

  void AddRange(const RecordedEvent& event, int64_t start, int64_t end) {
    PlaceCallsBefore(start);
    while (open_.back().end <= start) Close();
    Frame frame{start, end, open_.back().caller, 0};
    if (event.type.role == Role::kOperator || event.type.role == Role::kCollective) {
      frame.caller.op = event.name();
    } else if (event.type.role == Role::kPlain && event.type.kind == EventKind::kScope &&
               event.type.source != SourceId::kPython) {
      frame.caller.scope = event.name();
    }
    open_.push_back(frame);
  }

  // `next_start` is that of the thread's next range.
  void PlaceCallsBefore(int64_t next_start) {
    for (; next_ != end_; ++next_) {
      // The part of the call that is sure to be inside its caller.
      const int64_t slack = std::min(kClockErrorNs, static_cast<int64_t>(next_->length) / 2);
      const int64_t sure_start = next_->start + slack;
      const int64_t sure_end = next_->end() - slack;
      if (sure_start >= next_start) return;
      while (open_.back().end < sure_end) Close();
      Frame& frame = open_.back();
      const int64_t start = std::max({next_->start, frame.start, last_end_ <= sure_start ? last_end_ : 0});
      const int64_t end = std::min({next_->end(), frame.end, next_start >= sure_end ? next_start : kNever});
      next_->start = start;
      next_->length = std::max<int64_t>(end - start, 0);
      next_->caller = IdOf(frame);
    }
  }

 private:
  struct Frame {
    int64_t start;
    int64_t end;
    Activity::Caller caller;
    uint32_t id;  // 0 until a call needs it.
  };

  void Close() {
    last_end_ = open_.back().end;
    open_.pop_back();
  }

  uint32_t IdOf(Frame& frame) {
    if (frame.id != 0 || (frame.caller.op.empty() && frame.caller.scope.empty())) return frame.id;
    const auto [entry, added] = ids_.try_emplace({frame.caller.op, frame.caller.scope}, activity_.callers.size());
    if (added) activity_.callers.push_back(frame.caller);
    return frame.id = entry->second;
  }

  Activity& activity_;
  CallerIds& ids_;
  Activity::Entry* next_;
  Activity::Entry* const end_;
  std::vector<Frame> open_ = {{0, kNever, {}, 0}};
  int64_t last_end_ = 0;
};

}  // namespace

void FindCallers(const Recording& recording, Activity& activity) {
  CallerIds ids;
  absl::flat_hash_map<uint32_t, ThreadMerge> threads;
  for (const Activity::Track& track : activity.tracks) {
    if (track.kind == WorkKind::kCall) threads.try_emplace(track.queue, activity, ids, track.entries);
  }
  const TickScale& scale = recording.scale();
  for (const Segment& segment : recording.segments()) {
    const auto thread = threads.find(segment.record().thread_id);
    if (thread == threads.end()) continue;
    recording.ForEachEvent(segment, [&](const RecordedEvent& event) {
      if (event.type.kind != EventKind::kScope && event.type.kind != EventKind::kStep) return;
      thread->second.AddRange(event, scale.Nanoseconds(event.start_ticks), scale.Nanoseconds(event.end_ticks));
    });
  }
  for (auto& [id, thread] : threads) thread.PlaceCallsBefore(kNever);
}

}  // namespace fleetprof::agent
