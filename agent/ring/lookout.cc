#include "agent/ring/lookout.h"

#include <algorithm>

#include "agent/recorder/chunk.h"
#include "agent/ring/copies.h"

namespace fleetprof::agent {
namespace {

constexpr uint64_t kOpen = chunk::EventRecord::kOpen;

// Finding a median costs more than recording a range does.
constexpr uint64_t kRangesPerMedian = 8;

}  // namespace

Lookout::Lookout(const std::vector<local::TriggerRule>& rules, std::string step_scope,
                 std::function<bool(const Sighting&)> offer)
    : step_scope_(std::move(step_scope)), offer_(std::move(offer)) {
  for (const local::TriggerRule& rule : rules) rules_.push_back({rule, rule.name == "step" && !rule.is_prefix});
}

void Lookout::SetTime(const Anchor& opened, const Anchor& now) {
  opened_ = opened;
  now_ = now;
  ns_per_tick_ = static_cast<double>(NanosPerTick(opened, now));
  for (Rule& rule : rules_) SetLimit(rule);
}

void Lookout::SetLimit(Rule& rule) const {
  const double ticks = rule.times * static_cast<double>(rule.median) + static_cast<double>(rule.ns) / ns_per_tick_;
  const bool is_known = (rule.times == 0 || rule.ended >= kFewestForMedian) && ticks < static_cast<double>(kOpen);
  rule.limit = is_known ? static_cast<uint64_t>(ticks) : UINT64_MAX;
}

void Lookout::See(const Place& place, uint64_t end, std::vector<Watched>& watched) {
  const std::string_view name = chunk::NameText(place.name_record);
  const StepOrigin origin = !step_scope_.empty() && name == step_scope_
                                ? StepOrigin::kScope
                                : StepOriginOf(chunk::Load<chunk::NameRecord>(place.name_record).event_class);
  if (origin > origin_) {
    origin_ = origin;
    for (Rule& rule : rules_) {
      if (!rule.takes_steps) continue;
      rule.ended = rule.median = 0;
      SetLimit(rule);
    }
  }
  for (size_t index = 0; index < rules_.size(); ++index) {
    const Rule& rule = rules_[index];
    const bool is_named = rule.is_prefix ? name.starts_with(rule.name) : name == rule.name;
    if (!is_named && !(rule.takes_steps && origin != StepOrigin::kNone)) continue;
    const Watched range{place, static_cast<uint8_t>(index), is_named ? StepOrigin::kNone : origin};
    (end & kOpen) != 0 ? watched.push_back(range) : Ended(range, end);
  }
}

void Lookout::Check(std::vector<Watched>& watched, uint64_t now_ticks) {
  std::erase_if(watched, [&](const Watched& range) {
    // Relaxed: an end stands alone.
    const uint64_t end = chunk::EndOf(range.place.record).load(std::memory_order_relaxed);
    if ((end & kOpen) == 0) Ended(range, end);
    return (end & kOpen) == 0;
  });
  for (Watched& range : watched) {
    const Rule& rule = rules_[range.rule];
    const uint64_t age = now_ticks - std::min(range.place.start_ticks, now_ticks);
    if (rule.while_open && range.state != Watched::kTaken && age > rule.limit && IsCurrent(range))
      range.state = Offer(range, now_ticks, true) ? Watched::kTaken : Watched::kRefused;
  }
}

void Lookout::Ended(const Watched& range, uint64_t end_ticks) {
  if (!IsCurrent(range)) return;
  Rule& rule = rules_[range.rule];
  const uint64_t length = end_ticks - std::min(range.place.start_ticks, end_ticks);
  if (length > rule.limit && range.state != Watched::kTaken) Offer(range, end_ticks, false);
  rule.lengths[rule.ended++ % kHistory] = length;
  if (rule.ended < kFewestForMedian || rule.ended % kRangesPerMedian != 0) return;
  std::array<uint64_t, kHistory> lengths = rule.lengths;
  const auto count = static_cast<ptrdiff_t>(std::min<uint64_t>(rule.ended, kHistory));
  std::nth_element(lengths.begin(), lengths.begin() + count / 2, lengths.begin() + count);
  rule.median = lengths[count / 2];
  SetLimit(rule);
}

bool Lookout::Offer(const Watched& range, uint64_t end_ticks, bool is_open) const {
  const Rule& rule = rules_[range.rule];
  const auto ns = [&](uint64_t ticks) { return static_cast<int64_t>(static_cast<double>(ticks) * ns_per_tick_); };
  return offer_({.rule = rule.text,
                 .name = chunk::NameText(range.place.name_record),
                 .thread_id = range.place.thread_id,
                 .is_open = is_open,
                 .is_repeat = range.state == Watched::kRefused,
                 .start_unix_ns = AnchorAtTicks(opened_, now_, range.place.start_ticks).unix_ns,
                 .end_unix_ns = AnchorAtTicks(opened_, now_, end_ticks).unix_ns,
                 .limit_ns = rule.ns + static_cast<int64_t>(rule.times * static_cast<double>(ns(rule.median))),
                 .median_ns = ns(rule.median)});
}

}  // namespace fleetprof::agent
