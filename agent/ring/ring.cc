// The Ring's part that keeps it turning.

#include "agent/ring/ring.h"

#include <unistd.h>

#include <algorithm>
#include <queue>

#include "agent/ring/copies.h"

namespace fleetprof::agent {
namespace {

using chunk::EventRecord;

constexpr uint32_t kFirstDeviceOwner = 1U << 31;

// No window has this bit. With it in Recorder::ring_window_, no writer takes one of the ring's own chunks, which Settle
// is yet to map a file over. An earlier ring may have left some free.
constexpr uint32_t kUnsettled = 1U << 31;

// Some tens of milliseconds, whether ticks are cycles or nanoseconds.
constexpr uint64_t kPeriodTicks = uint64_t{1} << 26;
constexpr size_t kMaxPeriods = 512;

int64_t Headroom(int64_t bytes) { return std::max<int64_t>(bytes / 8, int64_t{8} * chunk::kBytes); }

// Relaxed: an end stands alone.
uint64_t EndAt(char* memory, uint32_t at) { return chunk::EndOf(memory + at).load(std::memory_order_relaxed); }

}  // namespace

absl::StatusOr<std::unique_ptr<Ring>> Ring::Open(Recorder& recorder, SourceSet sources, uint64_t bytes, Disown disown) {
  if (recorder.ring_window_.load() != 0)
    return absl::FailedPreconditionError("a capture is still reading the last flight recorder. Try again when it ends");
  absl::StatusOr<std::unique_ptr<Window>> window = recorder.Open(sources, bytes);
  if (!window.ok()) return window.status();
  return std::unique_ptr<Ring>(new Ring(recorder, *std::move(window), std::move(disown)));
}

Ring::Ring(Recorder& recorder, std::unique_ptr<Window> window, Disown disown)
    : recorder_(recorder), window_(std::move(window)), disown_(std::move(disown)) {
  const std::lock_guard lock(recorder_.mutex_);
  bytes_ = static_cast<int64_t>(recorder_.slots_[window_->slot_].budget_chunks * chunk::kBytes);
  recorder_.ring_low_bytes_.store(bytes_);  // The first event wakes its thread.
  recorder_.ring_window_.store(holder() | kUnsettled);
}

Ring::~Ring() {
  recorder_.ring_window_.store(0);
  window_.reset();
  const std::lock_guard lock(recorder_.mutex_);
  recorder_.pool_.ReleaseAll(ChunkPool::kRingsCopy);
  recorder_.pool_.UnmapRing();
}

absl::Status Ring::Settle(uint64_t bytes, int fd, size_t offset) {
  const std::scoped_lock lock(mutex_, recorder_.mutex_);
  const int64_t kept = std::min<int64_t>(bytes_, static_cast<int64_t>(bytes / chunk::kBytes * chunk::kBytes));
  bytes_left().fetch_sub(std::exchange(bytes_, kept) - kept);
  recorder_.ring_low_bytes_.store(Headroom(bytes_) * 3 / 4);
  absl::Status status = recorder_.pool_.MapRing(bytes_ / chunk::kBytes, fd, offset);
  if (!status.ok()) recorder_.pool_.UnmapRing();
  is_settled_ = status.ok();
  if (is_settled_) recorder_.ring_window_.store(holder());
  // In a new epoch each thread takes a new chunk, which will be one of these.
  recorder_.Publish(Recorder::WindowsOf(recorder_.state_.load()));
  return status;
}

void Ring::Wait(std::optional<std::chrono::milliseconds> limit) {
  // A ring that is full of what it cannot forget is asked for room by every event.
  if (recorder_.ring_alarm_.Wait(limit) && bytes_left().load() < chunk::kBytes) usleep(200);
  recorder_.ring_alarm_.Reset();
}

void Ring::Watch(std::unique_ptr<Lookout> lookout) {
  const std::lock_guard lock(mutex_);
  const uint64_t now = recorder_.clock().Ticks();
  if (lookout != nullptr) lookout->SetTime(opened(), recorder_.clock().Read());
  lookout_ = std::move(lookout);
  // What is open already may be the hang that the new rules are for.
  for (auto& [serial, held] : held_) {
    held.watched.clear();
    if (lookout_ == nullptr || held.live == 0 || held.open.empty()) continue;
    Held again{.live = held.live};
    Scan(again, held.read, true);
    held.watched = std::move(again.watched);
    lookout_->Check(held.watched, now);
  }
}

void Ring::SetSources(SourceSet sources) {
  const std::lock_guard lock(mutex_);
  {
    const std::lock_guard windows(recorder_.mutex_);
    if (recorder_.slots_[window_->slot_].sources.exchange(sources) == sources) return;
    recorder_.Publish(Recorder::WindowsOf(recorder_.state_.load()));
  }
  TendLocked();
  const uint64_t now = recorder_.clock().Ticks();
  for (auto entry = held_.begin(); entry != held_.end();) {
    const auto& [serial, held] = *entry++;
    if (held.is_buffer && (sources & Bit(static_cast<SourceId>(held.owner - kFirstDeviceOwner))) == 0)
      Forget(serial, now);
  }
}

bool Ring::is_alone() const { return Recorder::WindowsOf(recorder_.state_.load()) == holder(); }

Ring::Traffic Ring::traffic() {
  const std::lock_guard lock(mutex_);
  Traffic traffic = traffic_;
  std::ranges::transform(traffic.events, counted_.dropped, traffic.events.begin(), std::plus());
  return traffic;
}

Ring::Marks Ring::Tend() {
  const std::lock_guard lock(mutex_);
  TendLocked();
  return marks_;
}

void Ring::TendLocked() {
  if (lookout_ != nullptr) lookout_->SetTime(opened(), recorder_.clock().Read());
  const uint64_t now = recorder_.clock().Ticks();
  for (const ChunkId id : recorder_.pool_.HeldBy(holder())) {
    if (id >= is_live_.size()) is_live_.resize(id + 1);
    if (is_live_[id]) continue;
    // In this order, a turn that runs out of memory leaves the chunk for the next.
    changing_.push_back(++last_serial_);
    held_.emplace_hint(held_.end(), last_serial_, Held{.live = id});
    is_live_[id] = true;
  }
  std::erase_if(changing_, [&](uint64_t serial) {
    const auto entry = held_.find(serial);
    if (entry == held_.end() || entry->second.live == 0) return true;
    Held& held = entry->second;
    Read(held, now);
    if (recorder_.pool_.IsRings(held.live)) return held.is_sealed && held.open.empty();
    if (is_settled_) KeepCopy(held);
    return held.live == 0;
  });
  if (bytes_left().load() < Headroom(bytes_) * 3 / 4) MakeRoom(now);
  CountLosses(now);
}

void Ring::Read(Held& held, uint64_t now) {
  // Before its commit mark, which is then final.
  held.is_sealed = (recorder_.pool_.HoldersOf(held.live) & ChunkPool::kWriter) == 0;
  char* const memory = recorder_.pool_.Memory(held.live);
  const uint32_t committed = chunk::HeaderOf(memory).committed.load(std::memory_order_acquire);
  if (chunk::HeaderOf(memory).format == chunk::kBufferFormat) {
    if (std::exchange(held.is_buffer, true)) return;
    const SourceId source = reinterpret_cast<const chunk::BufferHeader*>(memory)->source;
    held.owner = kFirstDeviceOwner + static_cast<uint32_t>(source);
    held.last_ticks = now;  // It was returned since the last look, and may have work from any time before.
    held.events[static_cast<size_t>(source)] =
        disown_(source, {memory + sizeof(chunk::BufferHeader), memory + committed});
    traffic_.events[static_cast<size_t>(source)] += held.events[static_cast<size_t>(source)];
    return;
  }
  const std::array<uint16_t, kSourceCount> had = held.events;
  traffic_.operators += Scan(held, committed, false);
  for (size_t source = 0; source < kSourceCount; ++source) traffic_.events[source] += held.events[source] - had[source];
  // Until the last has ended, the others make no difference.
  for (; !held.open.empty() && (EndAt(memory, held.open.back()) & EventRecord::kOpen) == 0; held.open.pop_back())
    held.last_ticks = std::max(held.last_ticks, EndAt(memory, held.open.back()));
  // After that, so that nothing is watched in a chunk that has nothing open.
  if (!held.watched.empty()) lookout_->Check(held.watched, now);
}

uint64_t Ring::Scan(Held& held, uint32_t committed, bool only_open) {
  char* const memory = recorder_.pool_.Memory(held.live);
  uint64_t operators = 0;
  while (held.read < committed && chunk::TypeAt(memory + held.read) != 0) {
    if (chunk::TypeAt(memory + held.read) == chunk::kSegment) {
      const auto segment = chunk::Load<chunk::SegmentRecord>(memory + held.read);
      held.owner = segment.thread_id;
      held.base_ticks = segment.base_ticks;
      if (held.first_ticks == 0) held.first_ticks = segment.base_ticks;
      held.read += sizeof segment;
    }
    held.read = chunk::ForEachRecord(
        memory, held.read, committed, [](uint32_t, const char*) {},
        [&](const chunk::Event& event) {
          const auto at = static_cast<uint16_t>(event.record - memory);
          const uint64_t end = EndAt(memory, at);
          const bool is_open = (end & EventRecord::kOpen) != 0;
          if (is_open) held.open.push_back(at);
          const uint64_t start = held.base_ticks + event.ticks_since_base();
          held.last_ticks = std::max(held.last_ticks, is_open ? start : end);
          const char* const name = memory + size_t{event.name_word()} * 8;
          const EventClass& type = reinterpret_cast<const chunk::NameRecord*>(name)->event_class;
          ++held.events[static_cast<size_t>(type.source) % kSourceCount];
          operators += type.role == Role::kOperator ? 1 : 0;
          if (lookout_ != nullptr && IsRange(type.kind) && (is_open || !only_open))
            lookout_->See({event.record, name, held.owner, start}, end, held.watched);
        });
  }
  return operators;
}

void Ring::KeepCopy(Held& held) {
  ChunkPool& pool = recorder_.pool_;
  if (held.copy == 0) held.copy = pool.TryAcquireForRing(ChunkPool::kRingsCopy);
  if (held.copy == 0) return;
  CopyChunk(pool.Memory(held.live), pool.Memory(held.copy));
  if (held.is_sealed && held.open.empty()) Release(std::exchange(held.live, 0), holder());
}

void Ring::Release(ChunkId id, ChunkPool::Holders holders) {
  if (id == 0) return;
  if (id < is_live_.size()) is_live_[id] = false;
  recorder_.pool_.Release(id, holders);
}

// Each owner loses its oldest chunks first. The next to lose one is the owner for which that chunk's age, times the
// number that it has, is greatest. So a busy thread keeps a short past, a quiet one a long past, and a dead one none.
void Ring::MakeRoom(uint64_t now) {
  struct Candidate {
    uint64_t ticks;
    uint64_t serial;
  };
  std::map<uint32_t, std::vector<Candidate>> by_owner;
  // Ranges that are never ended must not fill the ring.
  int64_t bytes_for_open = bytes_ / 4;
  for (const auto& [serial, held] : held_) {
    bytes_for_open -= held.is_sealed && !held.open.empty() ? held.cost() : 0;
    if (held.is_sealed && (held.open.empty() || bytes_for_open < 0))
      by_owner[held.owner].push_back({held.last_ticks, serial});
  }
  std::priority_queue<std::pair<double, std::vector<Candidate>*>> owners;
  const auto offer = [&](std::vector<Candidate>& chunks) {
    if (!chunks.empty())
      owners.emplace(static_cast<double>(now - std::min(chunks.back().ticks, now)) * static_cast<double>(chunks.size()),
                     &chunks);
  };
  for (auto& [owner, chunks] : by_owner) {
    std::ranges::sort(chunks, std::greater(),
                      [](const Candidate& chunk) { return std::pair(chunk.ticks, chunk.serial); });
    offer(chunks);
  }
  while (!owners.empty() && bytes_left().load() < Headroom(bytes_)) {
    std::vector<Candidate>& chunks = *owners.top().second;
    owners.pop();
    Forget(chunks.back().serial, now);
    chunks.pop_back();
    offer(chunks);
  }
}

void Ring::Forget(uint64_t serial, uint64_t now) {
  const Held& held = held_.at(serial);
  const uint64_t last = held.open.empty() ? held.last_ticks : now;
  marks_.overwritten = std::max(marks_.overwritten, last);
  Counts& overwritten = LossesAt(last).overwritten;
  for (size_t source = 0; source < kSourceCount; ++source) overwritten[source] += held.events[source];
  Release(held.live, holder());
  Release(held.copy, ChunkPool::kRingsCopy);
  bytes_left().fetch_add(held.cost());
  held_.erase(serial);  // Last, since LossesAt may run out of memory.
}

void Ring::CountLosses(uint64_t now) {
  Losses total;
  for (const Recorder::LossShard& shard : recorder_.slots_[window_->slot_].losses) {
    for (size_t source = 0; source < kSourceCount; ++source) {
      total.dropped[source] += shard.counts[source][static_cast<size_t>(Loss::kDropped)].load();
      total.rejected[source] += shard.counts[source][static_cast<size_t>(Loss::kRejected)].load();
    }
  }
  if (total.dropped == counted_.dropped && total.rejected == counted_.rejected) return;
  marks_.lost = now;
  Losses& recent = LossesAt(now);
  for (size_t source = 0; source < kSourceCount; ++source) {
    recent.dropped[source] += total.dropped[source] - counted_.dropped[source];
    recent.rejected[source] += total.rejected[source] - counted_.rejected[source];
  }
  counted_ = total;
}

// The older half of the periods is merged in pairs when there are too many, so the distant past is known more roughly.
Ring::Losses& Ring::LossesAt(uint64_t ticks) {
  if (losses_.size() >= kMaxPeriods) {
    auto older = losses_.begin();
    for (size_t pair = 0; pair < kMaxPeriods / 4; ++pair) {
      Losses& newer = std::next(older)->second;
      for (Counts Losses::* const counts : {&Losses::overwritten, &Losses::dropped, &Losses::rejected})
        std::ranges::transform(newer.*counts, older->second.*counts, (newer.*counts).begin(), std::plus());
      older = std::next(losses_.erase(older));
    }
  }
  return losses_[ticks | (kPeriodTicks - 1)];
}

}  // namespace fleetprof::agent
