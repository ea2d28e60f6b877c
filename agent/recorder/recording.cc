#include "agent/recorder/recording.h"

#include <limits>
#include <utility>

namespace fleetprof::agent {
namespace {

// They take 64 KiB, which the smallest budget can spare.
constexpr uint64_t kMaxSortedSteps = 4096;

}  // namespace

struct Recording::StepTally {
  uint64_t count = 0;
  uint64_t total = 0;
  uint64_t shortest = std::numeric_limits<uint64_t>::max();
  uint64_t longest = 0;
};

std::string_view StepOriginName(StepOrigin origin) {
  constexpr std::array<std::string_view, kStepOriginCount> kNames = {"", "module", "optimizer", "api", "scope"};
  return kNames[static_cast<size_t>(origin)];
}

Recording::Recording(std::unique_ptr<Window> window, std::string step_scope, std::optional<uint64_t> stop_ticks)
    : window_(std::move(window)),
      step_scope_(std::move(step_scope)),
      snapshot_(window_->Close(stop_ticks)),
      scale_(snapshot_.opened, snapshot_.closed) {
  Read();
}

Recording::Recording(Snapshot snapshot, std::string step_scope)
    : step_scope_(std::move(step_scope)),
      snapshot_(std::move(snapshot)),
      earliest_end_(snapshot_.opened.ticks),
      scale_(snapshot_.opened, snapshot_.closed) {
  Read();
}

void Recording::Read() {
  std::array<StepTally, kStepOriginCount> tallies;
  for (const Snapshot::Chunk& held : snapshot_.chunks) {
    if (open_.empty() || open_.front().any()) open_.emplace_front();
    for (uint32_t at = sizeof(chunk::Header); at < held.committed;) {
      Segment segment{held.memory, static_cast<uint16_t>(at), static_cast<uint16_t>(held.committed)};
      Count(segment, open_.front(), tallies);
      if (segment.events > 0) segments_.push_back(segment);
      at = segment.end;
    }
  }
  std::ranges::stable_sort(segments_, {}, [](const Segment& segment) {
    return std::pair(segment.record().base_ticks, segment.record().tie);
  });
  for (size_t source = 0; source < kSourceCount; ++source) {
    counts_[source].dropped = snapshot_.dropped[source];
    counts_[source].overwritten = snapshot_.overwritten[source];
    counts_[source].rejected = snapshot_.rejected[source];
  }
  for (size_t origin = kStepOriginCount - 1; origin > 0 && step_origin_ == StepOrigin::kNone; --origin) {
    const StepTally& tally = tallies[origin];
    if (tally.count == 0) continue;
    step_origin_ = static_cast<StepOrigin>(origin);
    steps_ = {.origin = std::string(StepOriginName(step_origin_)),
              .count = tally.count,
              .min_ns = scale_.Length(tally.shortest),
              .mean_ns = scale_.Length(tally.total / tally.count),
              .max_ns = scale_.Length(tally.longest)};
    NumberSteps();
  }
}

StepOrigin Recording::OriginOf(const char* name_record) const {
  const EventClass type = chunk::Load<chunk::NameRecord>(name_record).event_class;
  const bool chosen = !step_scope_.empty() && IsRange(type.kind) && chunk::NameText(name_record) == step_scope_;
  return chosen ? StepOrigin::kScope : StepOriginOf(type);
}

// Finds where the segment ends, and settles which of its ranges are unfinished.
void Recording::Count(Segment& segment, EventSet& open, std::array<StepTally, kStepOriginCount>& tallies) {
  std::array<StepOrigin, chunk::kWords> origins;
  const auto count = [&](const RecordedEvent& event) {
    trace::EventCounts& counts = counts_[static_cast<size_t>(event.type.source)];
    ++segment.events;
    ++counts.delivered;
    counts.truncated += event.truncated() ? 1 : 0;
    if (event.unfinished) {
      ++counts.unfinished;
      if (event.end_ticks < snapshot_.stop_ticks) return;  // Only its start is cut.
      open.set(static_cast<size_t>(event.record - segment.chunk) / sizeof(chunk::EventRecord));
      segment.open = &open;
    } else if (const StepOrigin origin = origins[event.name_word()]; origin != StepOrigin::kNone) {
      const uint64_t length = event.end_ticks - event.start_ticks;
      StepTally& tally = tallies[static_cast<size_t>(origin)];
      tally = {tally.count + 1, tally.total + length, std::min(tally.shortest, length),
               std::max(tally.longest, length)};
    }
  };
  const auto define = [&](uint32_t word, const char* record) { origins[word] = OriginOf(record); };
  uint32_t at = segment.first_record();
  while (true) {
    at = CountPlainRun(segment, at, origins);
    const uint32_t next = ForEachIn(segment, at, std::min<uint32_t>(at + 1, segment.end), define, count);
    if (std::exchange(at, next) == next) break;
  }
  segment.end = static_cast<uint16_t>(at);
}

// Most events are of one source, lie wholly in the window, and are neither steps nor cut. This counts as many of those
// as come in a row, and returns where it stopped.
uint32_t Recording::CountPlainRun(Segment& segment, uint32_t at, const std::array<StepOrigin, chunk::kWords>& origins) {
  const uint64_t base = segment.record().base_ticks;
  if (base < earliest_end_) return at;
  char* const memory = segment.chunk;
  const uint64_t stop = snapshot_.stop_ticks;
  SourceId source{};
  uint32_t events = 0;
  for (const uint32_t end = segment.end; at < end && chunk::TypeAt(memory + at) == chunk::kEvent; ++events) {
    const chunk::Event event{memory + at, chunk::Load<uint64_t>(memory + at)};
    const auto& name = *reinterpret_cast<const chunk::NameRecord*>(memory + size_t{event.name_word()} * 8);
    if (events == 0 || name.event_class.source != source) {
      if (events > 0 || (snapshot_.sources & Bit(name.event_class.source)) == 0) break;
      source = name.event_class.source;
    }
    if (event.truncated() || origins[event.name_word()] != StepOrigin::kNone ||
        base + event.ticks_since_base() > stop || chunk::EndOf(event.record).load(std::memory_order_relaxed) > stop) {
      break;
    }
    at += chunk::Align(sizeof(chunk::EventRecord) + event.args_bytes());
  }
  segment.events += events;
  counts_[static_cast<size_t>(source)].delivered += events;
  return at;
}

void Recording::NumberSteps() {
  if (step_origin_ == StepOrigin::kApi) return;  // The program has numbered them.
  const bool sort = steps_.count <= kMaxSortedSteps;
  if (sort) sorted_steps_.reserve(steps_.count);
  uint64_t steps = 0;
  std::array<bool, chunk::kWords> is_step;
  for (Segment& segment : segments_) {
    segment.first_step = steps;
    ForEach(
        segment, [&](uint32_t word, const char* record) { is_step[word] = IsStep(record); },
        [&](const RecordedEvent& event) {
          if (!is_step[event.name_word()] || event.unfinished) return;
          ++steps;
          if (sort) sorted_steps_.emplace_back(event.start_ticks, event.record);
        });
  }
  std::ranges::sort(sorted_steps_);
}

std::optional<uint64_t> Recording::StepNumber(const RecordedEvent& step) const {
  if (sorted_steps_.empty()) return std::nullopt;
  const std::pair<uint64_t, const char*> wanted(step.start_ticks, step.record);
  return std::ranges::lower_bound(sorted_steps_, wanted) - sorted_steps_.begin();
}

}  // namespace fleetprof::agent
