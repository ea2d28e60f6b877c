// The Ring's part that gives out its past.

#include <algorithm>
#include <ranges>

#include "agent/ring/copies.h"
#include "agent/ring/ring.h"

namespace fleetprof::agent {

Anchor Ring::CompleteSince(const Anchor& now) const {
  return AnchorAtTicks(opened(), now, std::max(marks_.overwritten, opened().ticks));
}

int64_t Ring::CompleteSince() {
  const std::lock_guard lock(mutex_);
  return CompleteSince(recorder_.clock().Read()).unix_ns;
}

absl::StatusOr<Ring::Past> Ring::Take(int64_t from_unix_ns, int64_t until_unix_ns, uint64_t bytes) {
  std::unique_lock lock(mutex_);
  const Anchor now = recorder_.clock().Read();
  TendLocked();
  const int64_t began = AnchorAtTicks(opened(), now, opened().ticks).unix_ns;
  const int64_t until = std::clamp(until_unix_ns, began, now.unix_ns);
  Past past{{.sources = recorder_.slots_[window_->slot_].all_sources,
             .opened = AnchorAtTime(opened(), now, std::clamp(from_unix_ns, began, until)),
             .closed = now,
             .stop_ticks = AnchorAtTime(opened(), now, until).ticks}};
  Snapshot& snapshot = past.snapshot;
  const uint64_t from = snapshot.opened.ticks;

  std::vector<std::pair<uint64_t, uint64_t>> wanted;  // The last ticks and the serial of each.
  for (const auto& [serial, held] : held_) {
    const uint64_t last = held.open.empty() ? held.last_ticks : now.ticks;
    if (last >= from && held.first_ticks <= snapshot.stop_ticks) wanted.emplace_back(last, serial);
  }
  std::ranges::sort(wanted, std::greater());
  size_t fitting = 0;
  for (auto left = static_cast<int64_t>(bytes); const auto& [last, serial] : wanted) {
    const Held& held = held_.at(serial);
    left -= held.cost();
    fitting += left >= 0 ? 1 : 0;
    for (size_t source = 0; source < kSourceCount && left < 0; ++source)
      snapshot.dropped[source] += held.events[source];
  }
  const uint64_t left_out_until = fitting < wanted.size() ? wanted[fitting].first : 0;
  wanted.resize(fitting);
  absl::StatusOr<char*> room = agent::MakeRoom(snapshot, fitting);
  if (!room.ok()) return room.status();

  // What the ring forgets meanwhile counts only if it was not copied first.
  Anchor complete_since = CompleteSince(now);
  for (const auto& [end, losses] : std::ranges::subrange(losses_.lower_bound(from), losses_.end())) {
    for (size_t source = 0; source < kSourceCount; ++source) {
      if (marks_.overwritten >= from) snapshot.overwritten[source] += losses.overwritten[source];
      snapshot.dropped[source] += losses.dropped[source];
      snapshot.rejected[source] += losses.rejected[source];
    }
    if (end >= snapshot.stop_ticks) break;
  }
  std::vector<std::array<uint16_t, kSourceCount>> events;
  events.reserve(fitting);
  for (const auto& [last, serial] : wanted) events.push_back(held_.at(serial).events);

  // The oldest first, and with pauses, since the ring must go on turning.
  uint64_t forgotten_until = left_out_until;
  for (size_t index = fitting; index-- > 0;) {
    if (bytes_left().load() < recorder_.ring_low_bytes_.load() && index % 16 == 0) TendLocked();
    if (const auto held = held_.find(wanted[index].second); held != held_.end()) {
      CopyChunk(recorder_.pool_.Memory(held->second.id()), *room);
      AddCopy(snapshot, std::exchange(*room, *room + chunk::kBytes));
      continue;
    }
    forgotten_until = std::max(forgotten_until, wanted[index].first);
    for (size_t source = 0; source < kSourceCount; ++source) snapshot.overwritten[source] += events[index][source];
  }
  lock.unlock();
  std::ranges::sort(snapshot.buffers, {}, &Snapshot::Buffer::lent_ticks);
  if (forgotten_until > complete_since.ticks) complete_since = AnchorAtTicks(opened(), now, forgotten_until);
  past.complete_since_unix_ns = complete_since.unix_ns;
  return past;
}

}  // namespace fleetprof::agent
