#include "agent/export/thread_walk.h"

#include <algorithm>
#include <array>
#include <cmath>
#include <limits>
#include <vector>

#include "agent/export/lanes.h"
#include "agent/export/plain_run.h"
#include "agent/export/recent_ids.h"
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
  kCorrelationId,
  kStream,
};

constexpr std::array kFixedStats = {
    xplane::kIsRoot,       xplane::kStepNumber,   xplane::kIsAsync,       xplane::kProducerType, xplane::kProducerId,
    xplane::kConsumerType, xplane::kConsumerId,   xplane::kFrameworkOp,   xplane::kUnfinished,   xplane::kStepInferred,
    xplane::kCollective,   xplane::kCounterValue, xplane::kCorrelationId, xplane::kStream,
};
static_assert(kFixedStats.size() == kStream);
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

// Links a step to launches on other threads. The high bit keeps it apart from the program's own flows.
char* StepLink(char* at, FixedStat type, FixedStat id, int64_t step_start) {
  return wire::NumberStat(wire::NumberStat(at, type, wire::kStatInt, 0), id, wire::kStatUint,
                          uint64_t{1} << 55 | step_start);
}

class ThreadWalk {
 public:
  ThreadWalk(const HostFacts& facts, const HostTrack& track, LineSink& sink)
      : recording_(facts.recording), axis_(facts.axis), facts_(facts), track_(track), sink_(sink) {
    for (const HostTrack::Calls& calls : track.calls) calls_.push_back({calls, {}});
  }

  void Run() {
    if (recording_.step_origin() == StepOrigin::kOptimizer) FindStepEdges(track_.segments);
    for (const Segment* segment : track_.segments) {
      if (!sink_.Continue()) return;
      next_step_ = segment->first_step;
      for (uint32_t at = segment->first_record(); at < segment->end;) {
        if (calls_.empty() && chunk::IsBareEvent(segment->chunk + at)) at = WritePlainRun(*segment, at);
        // Define is not called for the names of another window's sources.
        if (at < segment->end && chunk::TypeAt(segment->chunk + at) == chunk::kName) plain_.Exclude(at / 8);
        at = recording_.ForEachIn(
            *segment, at, std::min<uint32_t>(at + 1, segment->end),
            [&](uint32_t word, const char* record) { Define(word, record); },
            [&](const RecordedEvent& event) { Write(event); });
      }
    }
    WriteCallsBefore(std::numeric_limits<int64_t>::max());
  }

 private:
  struct Name {
    uint64_t id;
    uint64_t op_id : 62;  // 0 unless it is an operator.
    uint64_t is_step : 1;
    uint64_t is_plain : 1;  // A scope that needs no stats of ours.
  };

  struct PendingCalls : HostTrack::Calls {
    RecentIds<uint64_t> names;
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
    const Name& name = names_[word];
    std::array<char, 32> stats{};
    if (name.is_plain) plain_.Define(word, name.id, {stats.data(), OperatorStat(stats.data(), name)});
  }

  static char* OperatorStat(char* at, const Name& name) {
    return name.op_id != 0 ? wire::NumberStat(at, kFrameworkOp, wire::kStatRef, name.op_id) : at;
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

  uint32_t WritePlainRun(const Segment& segment, uint32_t at) {
    const auto edge = std::ranges::upper_bound(step_edges_, last_start_);
    return plain_.Write(segment, at, {lanes_, last_start_, edge != step_edges_.end() ? *edge : INT64_MAX}, sink_);
  }

  void Write(const RecordedEvent& event) {
    const Name& name = names_[event.name_word()];
    if (!calls_.empty()) WriteCallsBefore(axis_.scale.Nanoseconds(event.start_ticks));
    // Two cores' counters may differ by a few ticks, and a thread may move between them.
    const int64_t start = last_start_ = std::max(last_start_, axis_.At(event.start_ticks));
    const int64_t end = std::max(start, axis_.At(event.end_ticks));
    const uint32_t lane = LaneOf(event, name, start, end);
    char* const body = sink_.Begin(lane);
    char* at = OperatorStat(wire::EventFields(body, name.id, start, end), name);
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
    if (!facts_.steps.empty())
      at = StepLink(at, kProducerType, kProducerId, axis_.scale.Nanoseconds(event.start_ticks));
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

  void WriteCallsBefore(int64_t ns) {
    const auto next_start = [](const PendingCalls& calls) { return calls.entries.front().start; };
    while (!calls_.empty()) {
      const auto next = calls_.size() == 1 ? calls_.begin() : std::ranges::min_element(calls_, {}, next_start);
      if (next_start(*next) >= ns) return;
      WriteCall(*next, next->entries.front());
      next->entries = next->entries.subspan(1);
      if (next->entries.empty()) calls_.erase(next);
      if (++calls_written_ % 2048 == 0 && !sink_.Continue()) calls_.clear();
    }
  }

  void WriteCall(PendingCalls& calls, const Activity::Entry& entry) {
    const Activity& activity = *calls.activity;
    const Activity::Shape& shape = activity.shapes[entry.shape];
    const uint64_t name =
        calls.names.Get(shape.name, [&] { return sink_.Name(NameUse::kEvent, activity.names[shape.name]); });
    const int64_t start = last_start_ = std::max(last_start_, axis_.AtNs(entry.start));
    const int64_t end = std::max(start, axis_.AtNs(entry.end()));
    const uint32_t lane = lanes_.Nest(start, end);
    char* const body = sink_.Begin(lane);
    char* at = wire::EventFields(body, name, start, end);
    if (shape.work.kind == WorkKind::kCall && entry.correlation != 0) {
      at = LinkToStep(wire::NumberStat(at, kCorrelationId, wire::kStatUint, activity.CorrelationId(entry)), entry);
    }
    if (shape.work.kind == WorkKind::kSync && shape.work.queue != 0)
      at = wire::NumberStat(at, kStream, wire::kStatUint, shape.work.queue);
    sink_.End(lane, body, lane != Lanes::kMain ? Flag(at, kIsAsync) : at);
  }

  char* LinkToStep(char* at, const Activity::Entry& call) const {
    if (facts_.steps.empty() || track_.id == facts_.step_thread) return at;
    const auto after = std::ranges::upper_bound(facts_.steps, call.start, {}, &HostFacts::Step::start);
    if (after == facts_.steps.begin() || after[-1].end < call.start) return at;
    return StepLink(at, kConsumerType, kConsumerId, after[-1].start);
  }

  const Recording& recording_;
  const TimeAxis axis_;
  const HostFacts& facts_;
  const HostTrack& track_;
  std::vector<PendingCalls> calls_;  // None of them is empty.
  uint64_t calls_written_ = 0;
  LineSink& sink_;
  Lanes lanes_;
  PlainRuns plain_{recording_.snapshot(), axis_};
  std::vector<int64_t> step_edges_;
  int64_t last_start_ = 0;
  uint64_t next_step_ = 0;
  std::unique_ptr<Name[]> names_ = std::make_unique_for_overwrite<Name[]>(chunk::kWords);  // By word of the chunk.
};

}  // namespace

std::span<const std::string_view> HostStats() { return kFixedStats; }

void WalkThread(const HostFacts& facts, const HostTrack& track, LineSink& sink) {
  ThreadWalk(facts, track, sink).Run();
}

}  // namespace fleetprof::agent
