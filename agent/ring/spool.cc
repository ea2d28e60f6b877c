#include "agent/ring/spool.h"

#include <algorithm>

#include "agent/ring/copies.h"

namespace fleetprof::agent {
namespace {

// Chunks kept ready: as many as are used, within these. The last lasts a busy thread some tens of milliseconds.
constexpr size_t kFewestAhead = 8;
constexpr size_t kMostAhead = 512;

bool HasOpenRange(char* memory) {
  const uint32_t committed = chunk::HeaderOf(memory).committed.load(std::memory_order_acquire);
  bool found = false;
  for (uint32_t at = sizeof(chunk::Header); at < committed;) {
    at = chunk::ForEachRecord(
        memory, at + sizeof(chunk::SegmentRecord), committed, [](uint32_t, const char*) {},
        [&](const chunk::Event& event) {
          found |= (chunk::EndOf(event.record).load() & chunk::EventRecord::kOpen) != 0;
        });
  }
  return found;
}

}  // namespace

Spool::Spool(Recorder& recorder, const Window& window) : recorder_(recorder), slot_(window.slot_) {
  recorder_.spool_low_chunks_.store(1);  // The first event wakes its thread.
  recorder_.spool_window_.store(holder());
}

void Spool::Wait(std::optional<std::chrono::milliseconds> limit) {
  recorder_.spool_alarm_.Wait(limit);
  recorder_.spool_alarm_.Reset();
}

void Spool::Settle(RingFile* file) {
  file_ = file;
  if (file_ == nullptr) return recorder_.spool_window_.store(0);
  Grow();
  // In a new epoch each thread takes a new chunk, which will be in the file.
  const std::lock_guard lock(recorder_.mutex_);
  recorder_.Publish(Recorder::WindowsOf(recorder_.state_.load()));
}

void Spool::Grow() {
  ChunkPool& pool = recorder_.pool_;
  const auto ready = static_cast<size_t>(std::max(pool.spool_ready(), 0));
  const size_t ahead = std::clamp(chunks_ - std::min(ready, chunks_), kFewestAhead, kMostAhead);
  const size_t count = std::min(ahead - std::min(ready, ahead), slot().budget_chunks - chunks_);
  bool can_grow = chunks_ + count < slot().budget_chunks;
  if (count > 0 && ready < ahead * 3 / 4) {
    absl::Status status = file_->Grow((chunks_ + count) * chunk::kBytes);
    if (status.ok()) {
      const std::lock_guard lock(recorder_.mutex_);
      status = pool.GrowSpool(count, file_->fd(), (1 + chunks_) * chunk::kBytes);
      chunks_ = pool.spool_chunks();
    }
    file_->CloseDescriptor();
    can_grow &= status.ok();
  }
  // One that cannot grow now is tried again at the next turn, and no writer need ask.
  recorder_.spool_low_chunks_.store(can_grow ? static_cast<int>(ahead * 3 / 4) : 0);
}

bool Spool::KeepCopy(ChunkId id) {
  ChunkPool& pool = recorder_.pool_;
  ChunkId& copy = copies_[id];
  if (copy == 0 && pool.spool_ready() < static_cast<int>(kFewestAhead / 2)) Grow();
  if (copy == 0) copy = pool.TryAcquireForSpool(ChunkPool::kSpoolsCopy);
  if (copy == 0) return false;
  // Before the copy, which is then final.
  const bool is_final = (pool.HoldersOf(id) & ChunkPool::kWriter) == 0 && !HasOpenRange(pool.Memory(id));
  CopyChunk(pool.Memory(id), pool.Memory(copy));
  if (!is_final) return true;
  pool.Share(copy, holder());
  pool.Drop(copy, ChunkPool::kSpoolsCopy);
  pool.Release(id, holder());
  copies_.erase(id);
  return true;
}

void Spool::Tend(std::string_view description) {
  if (file_ == nullptr) return;
  const ChunkPool& pool = recorder_.pool_;
  Grow();
  uint64_t device_buffers = 0;
  bool has_room = true;
  for (const ChunkId id : pool.HeldBy(holder())) {
    if (pool.IsSpools(id)) continue;
    if (chunk::HeaderOf(pool.Memory(id)).format == chunk::kBufferFormat) {
      ++device_buffers;
    } else if (has_room || copies_.contains(id)) {
      has_room &= KeepCopy(id);
    }
  }
  bool has_lost = !has_room;
  for (const Recorder::LossShard& shard : slot().losses) {
    for (const auto& source : shard.counts) has_lost |= source[0].load() + source[1].load() > 0;
  }
  const Anchor now = recorder_.clock().Read();
  file_->Update(now, 0, has_lost ? now.ticks : 0, description, device_buffers);
}

}  // namespace fleetprof::agent
