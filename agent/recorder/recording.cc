#include "agent/recorder/recording.h"

#include <limits>
#include <utility>

namespace fleetprof::agent {
namespace {

// They take 64 KiB, which the smallest budget can spare.
constexpr uint64_t kMaxSortedSteps = 4096;

// Makes a racing Recorder::End read the clock again. Returns false if that call won and the range has ended.
bool MarkClosedOver(char* record, uint64_t stop_ticks) {
  using chunk::EventRecord;
  const std::atomic_ref<uint64_t> end = chunk::EndOf(record);
  uint64_t seen = end.load();
  while ((seen & EventRecord::kOpen) != 0) {
    const uint64_t marked =
        (seen & ~EventRecord::kCloseMask) | ((seen + EventRecord::kCloseUnit) & EventRecord::kCloseMask);
    // The mark is never 0, which is what End's quick path expects.
    if (end.compare_exchange_weak(
            seen, (marked & EventRecord::kCloseMask) != 0 ? marked : marked | EventRecord::kCloseUnit)) {
      return true;
    }
  }
  return seen > stop_ticks;
}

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
    for (uint32_t at = sizeof(chunk::Header); at < held.committed;) {
      Segment segment{held.memory, static_cast<uint16_t>(at), static_cast<uint16_t>(held.committed)};
      Count(segment, tallies);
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
void Recording::Count(Segment& segment, std::array<StepTally, kStepOriginCount>& tallies) {
  std::array<StepOrigin, chunk::kWords> origins;
  segment.end = static_cast<uint16_t>(ForEach(
      segment, [&](uint32_t word, const char* record) { origins[word] = OriginOf(record); },
      [&](const RecordedEvent& event) {
        trace::EventCounts& counts = counts_[static_cast<size_t>(event.type.source)];
        ++segment.events;
        ++counts.delivered;
        counts.truncated += event.truncated() ? 1 : 0;
        if (event.unfinished &&
            (event.start_ticks < earliest_end_ || MarkClosedOver(event.record, snapshot_.stop_ticks))) {
          ++counts.unfinished;
        } else if (const StepOrigin origin = origins[event.name_word()]; origin != StepOrigin::kNone) {
          const uint64_t length = std::max(chunk::EndOf(event.record).load(), event.start_ticks) - event.start_ticks;
          StepTally& tally = tallies[static_cast<size_t>(origin)];
          tally = {tally.count + 1, tally.total + length, std::min(tally.shortest, length),
                   std::max(tally.longest, length)};
        }
      }));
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
