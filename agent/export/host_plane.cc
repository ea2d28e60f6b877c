#include "agent/export/host_plane.h"

#include <algorithm>
#include <array>
#include <cmath>
#include <vector>

#include "absl/strings/str_cat.h"
#include "agent/export/lanes.h"
#include "trace/xplane_names.h"

namespace fleetprof::agent {
namespace {

namespace xplane = trace::xplane;

// The ids of kFixedStats.
enum FixedStat : uint8_t {
  kIsRoot = 1,
  kStepNumber,
  kIsAsync,
  kProducerType,
  kProducerId,
  kConsumerType,
  kConsumerId,
  kFrameworkOp,
  kUnfinished,
  kStepInferred,
  kCollective,
  kCounterValue,
};

constexpr std::array kFixedStats = {
    xplane::kIsRoot,     xplane::kStepNumber,   xplane::kIsAsync,    xplane::kProducerType,
    xplane::kProducerId, xplane::kConsumerType, xplane::kConsumerId, xplane::kFrameworkOp,
    xplane::kUnfinished, xplane::kStepInferred, xplane::kCollective, xplane::kCounterValue,
};
static_assert(kFixedStats.size() == kCounterValue);
static_assert(kMaxArgs * (3 * kMaxValueBytes + 32) + 512 <= Output::kRoom, "The largest event must fit.");

char* Flag(char* at, FixedStat stat) { return wire::NumberStat(at, stat, wire::kStatInt, 1); }

char* ArgStat(char* at, uint64_t key, const fleetprof_arg& arg) {
  if (arg.type == FLEETPROF_STRING) return wire::StringStat(at, key, {arg.value.s, arg.size});
  if (arg.type != FLEETPROF_DOUBLE) {
    return wire::NumberStat(at, key, arg.type == FLEETPROF_INT ? wire::kStatInt : wire::kStatUint, arg.value.u);
  }
  if (std::isfinite(arg.value.d)) return wire::DoubleStat(at, key, arg.value.d);
  // XProf would copy these into JSON, where they are not numbers.
  return wire::StringStat(at, key, std::isnan(arg.value.d) ? "nan" : arg.value.d > 0 ? "inf" : "-inf");
}

// The first argument of the kinds that need one.
char* KindStats(char* at, EventKind kind, const fleetprof_arg& arg) {
  if (kind == EventKind::kStep) return ArgStat(at, kStepNumber, arg);
  if (kind == EventKind::kCounter) return ArgStat(at, kCounterValue, arg);
  const bool out = kind == EventKind::kFlowOut;
  return ArgStat(wire::NumberStat(at, out ? kProducerType : kConsumerType, wire::kStatInt, 0),
                 out ? kProducerId : kConsumerId, arg);
}

// One walk over one thread's segments.
class ThreadWalk {
 public:
  ThreadWalk(const Recording& recording, const TimeAxis& axis, LineSink& sink)
      : recording_(recording), axis_(axis), sink_(sink) {}

  void Run(std::span<const Segment* const> segments) {
    if (recording_.step_origin() == StepOrigin::kOptimizer) FindStepEdges(segments);
    for (const Segment* segment : segments) {
      if (!sink_.Continue()) return;
      next_step_ = segment->first_step;
      recording_.ForEach(
          *segment, [&](uint32_t word, const char* record) { Define(word, record); },
          [&](const RecordedEvent& event) { Write(event); });
    }
  }

 private:
  struct Name {
    uint64_t id;
    uint64_t op_id : 62;  // 0 unless it is an operator.
    uint64_t is_step : 1;
    uint64_t is_plain : 1;  // A scope that needs no stats of ours.
  };

  void Define(uint32_t word, const char* record) {
    const EventClass type = chunk::Load<chunk::NameRecord>(record).event_class;
    const std::string_view text = chunk::NameText(record);
    const bool is_key = type.kind == EventKind::kKey;
    const bool is_op = !is_key && (type.role == Role::kOperator || type.role == Role::kCollective);
    const bool is_step = !is_key && recording_.IsStep(record);
    names_[word] = {.id = sink_.Name(is_key ? NameUse::kStat : NameUse::kEvent, text),
                    .op_id = is_op ? sink_.Name(NameUse::kFrameworkOp, text) : 0,
                    .is_step = is_step,
                    .is_plain = type.kind == EventKind::kScope && type.role <= Role::kOperator && !is_step};
  }

  // A step that is inferred from optimizer calls begins and ends inside the program's own ranges. XProf needs the step
  // on the line of its operators, so it is those ranges that move aside.
  void FindStepEdges(std::span<const Segment* const> segments) {
    for (const Segment* segment : segments) {
      recording_.ForEachEvent(*segment, [&](const RecordedEvent& event) {
        if (event.type.role != Role::kOptimizerStep || event.unfinished) return;
        step_edges_.push_back(axis_.At(event.start_ticks));
        step_edges_.push_back(axis_.At(event.end_ticks));
      });
    }
    std::ranges::sort(step_edges_);
  }

  bool StraddlesStep(int64_t start, int64_t end) const {
    const auto next = std::ranges::upper_bound(step_edges_, start);
    const bool holds_all = next == step_edges_.begin() && end >= step_edges_.back();
    return next != step_edges_.end() && *next < end && !holds_all;
  }

  uint32_t LaneOf(const RecordedEvent& event, const Name& name, int64_t start, int64_t end) {
    if (event.type.kind == EventKind::kCounter) return Lanes::kCounters;
    const bool apart = event.type.kind == EventKind::kAsync || event.type.role == Role::kOptimizerStep;
    if ((apart && !name.is_step) || (!step_edges_.empty() && StraddlesStep(start, end)))
      return lanes_.Aside(start, end);
    return lanes_.Nest(start, end);
  }

  void Write(const RecordedEvent& event) {
    const Name& name = names_[event.name_word()];
    // Two cores' counters may differ by a few ticks, and a thread may move between them.
    const int64_t start = last_start_ = std::max(last_start_, axis_.At(event.start_ticks));
    const int64_t end = std::max(start, axis_.At(event.end_ticks));
    const uint32_t lane = LaneOf(event, name, start, end);
    char* const body = sink_.Begin(lane);
    char* at = wire::EventFields(body, name.id, start, end);
    if (name.op_id != 0) at = wire::NumberStat(at, kFrameworkOp, wire::kStatRef, name.op_id);
    if (!name.is_plain || event.unfinished || lane != Lanes::kMain) at = OwnStats(at, event, name, lane);
    if (event.args_bytes() > 0) at = ArgStats(at, event);
    sink_.End(lane, body, at);
  }

  char* OwnStats(char* at, const RecordedEvent& event, const Name& name, uint32_t lane) {
    if (event.unfinished) at = Flag(at, kUnfinished);
    if (event.type.role == Role::kCollective) at = Flag(at, kCollective);
    // A step that was cut off would spoil the step times.
    if (!name.is_step || event.unfinished) return lane >= Lanes::kFirstSide ? Flag(at, kIsAsync) : at;
    at = Flag(at, kIsRoot);
    const uint64_t number = recording_.StepNumber(event).value_or(next_step_++);
    if (event.type.kind != EventKind::kStep) at = wire::NumberStat(at, kStepNumber, wire::kStatInt, number);
    const StepOrigin origin = recording_.step_origin();
    return origin < StepOrigin::kApi ? wire::StringStat(at, kStepInferred, StepOriginName(origin)) : at;
  }

  char* ArgStats(char* at, const RecordedEvent& event) {
    const EventKind kind = event.type.kind;
    bool is_special = kind == EventKind::kStep || kind >= EventKind::kCounter;
    event.ForEachArg([&](uint32_t key_word, const fleetprof_arg& arg) {
      at = std::exchange(is_special, false) ? KindStats(at, kind, arg) : ArgStat(at, names_[key_word].id, arg);
    });
    return at;
  }

  const Recording& recording_;
  const TimeAxis axis_;
  LineSink& sink_;
  Lanes lanes_;
  std::vector<int64_t> step_edges_;
  int64_t last_start_ = 0;
  uint64_t next_step_ = 0;
  std::unique_ptr<Name[]> names_ = std::make_unique_for_overwrite<Name[]>(chunk::kWords);  // By word of the chunk.
};

class HostPlane : public Plane {
 public:
  HostPlane(const Recording& recording, const Slice& slice, const TimeAxis& axis) : recording_(recording), axis_(axis) {
    for (const Segment& segment : recording.segments()) {
      if (slice.Holds(segment.record().base_ticks)) segments_.push_back(&segment);
    }
    std::ranges::stable_sort(segments_, {}, ThreadOf);
    for (auto first = segments_.begin(); first != segments_.end();) {
      const auto end = std::ranges::upper_bound(first, segments_.end(), ThreadOf(*first), {}, ThreadOf);
      threads_.emplace_back(first, end);
      first = end;
    }
  }

  std::string Fields() const override { return wire::TextField(wire::kPlaneName, xplane::kHostPlane); }
  std::span<const std::string_view> FixedStats() const override { return kFixedStats; }
  size_t TrackCount() const override { return threads_.size(); }

  Line LineOf(size_t track, uint32_t lane) const override {
    // Threads often name themselves after they start, so the last name counts.
    const Segment* const last = threads_[track].back();
    std::string name = absl::StrCat(last->thread_name(), "/", ThreadOf(last));
    if (lane == Lanes::kCounters) name = xplane::kCounterLine;
    if (lane >= Lanes::kFirstSide) absl::StrAppend(&name, xplane::kAsyncLineInfix, lane - Lanes::kFirstSide + 1, ")");
    return {ThreadOf(last), name};
  }

  void Walk(size_t track, LineSink& sink) const override { ThreadWalk(recording_, axis_, sink).Run(threads_[track]); }

 private:
  static uint32_t ThreadOf(const Segment* segment) { return segment->record().thread_id; }

  const Recording& recording_;
  const TimeAxis axis_;
  std::vector<const Segment*> segments_;
  std::vector<std::span<const Segment* const>> threads_;
};

}  // namespace

std::unique_ptr<Plane> MakeHostPlane(const Recording& recording, const Slice& slice, const TimeAxis& axis) {
  return std::make_unique<HostPlane>(recording, slice, axis);
}

}  // namespace fleetprof::agent
