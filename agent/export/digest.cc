#include "agent/export/digest.h"

#include <algorithm>
#include <array>
#include <map>
#include <memory>
#include <tuple>
#include <vector>

#include "absl/container/flat_hash_map.h"
#include "trace/model/classify.h"

namespace fleetprof::agent {
namespace {

constexpr size_t kListedNames = 24;
constexpr size_t kListedNameBytes = 160;
constexpr uint64_t kBytesForEachName = 512;  // With room for the table and the vector to grow.
constexpr size_t kMaxDepth = 4096;

struct Tally {
  void Add(int64_t ns) {
    ++calls;
    total_ns += ns;
    self_ns += ns;
    longest_ns = std::max(longest_ns, ns);
  }

  std::string_view name;
  bool on_device = false;
  bool collective = false;
  uint64_t calls = 0;
  int64_t total_ns = 0;
  int64_t self_ns = 0;
  int64_t longest_ns = 0;
};

class Digester {
 public:
  Digester(const Recording& recording, uint64_t memory_bytes, const std::function<void()>& pace)
      : recording_(recording), max_names_(memory_bytes / kBytesForEachName), pace_(pace) {}

  void AddThread(std::span<const Segment* const> segments) {
    open_.clear();
    for (const Segment* segment : segments) {
      pace_();
      recording_.ForEach(
          *segment, [&](uint32_t word, const char* record) { Define(word, record); },
          [&](const RecordedEvent& event) { Add(event); });
    }
  }

  // Calls into the driver are left in the self time of the ranges that made them.
  void AddDevices(const Activity& activity) {
    for (const Activity::Track& track : activity.tracks) {
      if (!IsOnDevice(track.kind)) continue;
      // Work comes in cycles, so a small cache spares most look-ups by text.
      std::array<std::pair<uint32_t, uint32_t>, 1024> recent;
      recent.fill({~0U, 0});
      size_t walked = 0;
      for (const Activity::Entry& entry : track.entries) {
        if (++walked % 2048 == 0) pace_();
        const uint32_t name = activity.shapes[entry.shape].name;
        auto& [cached, tally] = recent[name % recent.size()];
        if (std::exchange(cached, name) != name) {
          const std::string_view text = activity.names[name];
          tally = Find(text, true, trace::RefineKind(trace::Kind::kKernel, text) == trace::Kind::kCommunication);
        }
        tallies_[tally].Add(entry.end() - entry.start);
      }
    }
  }

  trace::Digest Finish() && {
    std::erase_if(tallies_, [](const Tally& tally) { return tally.calls == 0; });
    const bool by_devices = std::ranges::any_of(tallies_, [](const Tally& t) { return t.on_device && t.collective; });
    trace::Digest digest;
    for (const Tally& tally : tallies_) {
      digest.self_ns += tally.self_ns;
      if (!tally.collective || tally.on_device != by_devices || trace::OnlyQueues(tally.name)) continue;
      digest.collective_ns += tally.total_ns;
      digest.collective_calls += tally.calls;
    }
    const size_t listed = std::min(tallies_.size(), kListedNames);
    std::ranges::partial_sort(tallies_, tallies_.begin() + static_cast<ptrdiff_t>(listed), std::greater(),
                              &Tally::self_ns);
    for (const Tally& tally : std::span(tallies_).first(listed)) {
      digest.names.push_back(
          {std::string(tally.name), tally.on_device, tally.collective, tally.calls, tally.self_ns, tally.longest_ns});
    }
    return digest;
  }

 private:
  static constexpr uint32_t kNotCounted = ~0U;

  struct Open {
    uint64_t end_ticks;
    uint32_t tally;
  };

  uint32_t Find(std::string_view name, bool on_device, bool collective) {
    std::tuple key(name.substr(0, kListedNameBytes), on_device, collective);
    if (tallies_.size() >= max_names_ && !index_.contains(key)) std::get<0>(key) = kOtherNames;
    const auto [entry, added] = index_.try_emplace(key, tallies_.size());
    if (added) tallies_.push_back({std::get<0>(key), on_device, collective});
    return entry->second;
  }

  void Define(uint32_t word, const char* record) {
    const EventClass type = chunk::Load<chunk::NameRecord>(record).event_class;
    const std::string_view name = chunk::NameText(record);
    // A step that is inferred from optimizer calls is no range of the program's own.
    if (!IsRange(type.kind) || type.role == Role::kOptimizerStep) {
      by_word_[word] = kNotCounted;
      return;
    }
    const bool collective =
        type.role == Role::kCollective || trace::RefineKind(trace::Kind::kScope, name) == trace::Kind::kCollective;
    by_word_[word] = Find(name, false, collective);
  }

  void Add(const RecordedEvent& event) {
    const uint32_t tally = by_word_[event.name_word()];
    if (tally == kNotCounted) return;
    const int64_t ns = recording_.scale().Length(event.end_ticks - event.start_ticks);
    tallies_[tally].Add(ns);
    if (event.type.kind == EventKind::kAsync) return;
    while (!open_.empty() && open_.back().end_ticks <= event.start_ticks) open_.pop_back();
    if (!open_.empty() && event.end_ticks > open_.back().end_ticks) return;
    if (!open_.empty()) tallies_[open_.back().tally].self_ns -= ns;
    if (open_.size() < kMaxDepth) open_.push_back({event.end_ticks, tally});
  }

  const Recording& recording_;
  const size_t max_names_;
  const std::function<void()>& pace_;
  std::vector<Tally> tallies_;
  absl::flat_hash_map<std::tuple<std::string_view, bool, bool>, uint32_t> index_;
  std::unique_ptr<uint32_t[]> by_word_ = std::make_unique_for_overwrite<uint32_t[]>(chunk::kWords);
  std::vector<Open> open_;  // The ranges around the present one, outermost first.
};

}  // namespace

trace::Digest MakeDigest(const Recording& recording, std::span<const Activity> activities, uint64_t memory_bytes,
                         const std::function<void()>& pace) {
  std::map<int64_t, std::vector<const Segment*>> threads;
  for (const Segment& segment : recording.segments()) threads[segment.record().thread_id].push_back(&segment);
  Digester digester(recording, memory_bytes, pace);
  for (const Activity& activity : activities) digester.AddDevices(activity);
  for (const auto& [id, segments] : threads) digester.AddThread(segments);
  return std::move(digester).Finish();
}

}  // namespace fleetprof::agent
