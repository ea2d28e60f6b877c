// Hands out chunks, and takes each back when its last holder lets go.
//
//   pool.Reserve(count);
//   if (ChunkId id = pool.TryAcquire(window | ChunkPool::kWriter)) { ...; pool.Drop(id, ChunkPool::kWriter); }
//   pool.ReleaseAll(window);
//
// Chunks are never unmapped, so a range may be ended at any later time. Their pages do go back to the system. A forked
// child sees every chunk as zeros.
#ifndef FLEETPROF_AGENT_RECORDER_CHUNK_POOL_H_
#define FLEETPROF_AGENT_RECORDER_CHUNK_POOL_H_

#include <array>
#include <atomic>
#include <cstddef>
#include <cstdint>
#include <vector>

#include "absl/status/status.h"
#include "agent/recorder/chunk.h"

namespace fleetprof::agent {

using ChunkId = uint32_t;  // 0 is no chunk.

class ChunkPool {
 public:
  // A bit for each window that keeps a chunk, and one for the thread that writes to it.
  using Holders = uint32_t;
  static constexpr Holders kWriter = 1U << 31;
  static constexpr Holders kRingsCopy = 1U << 30;  // The ring has copied another chunk into it.
  static constexpr Holders kSpoolsCopy = 1U << 29;

  ChunkPool() = default;
  ChunkPool(const ChunkPool&) = delete;
  ChunkPool& operator=(const ChunkPool&) = delete;
  ~ChunkPool();

  // ---- For application threads: thread-safe and lock-free ----

  // An empty chunk, whose pages are already touched if any such is ready. 0 if none is free.
  ChunkId TryAcquire(Holders holders);
  void Drop(ChunkId id, Holders holders);

  // The same from the ring's own chunks, whose pages are never returned while it runs. No other window may hold one.
  ChunkId TryAcquireForRing(Holders holders) { return Hand(Pop(ring_), holders); }
  bool IsRings(ChunkId id) const { return SlabOf(id).use == Use::kRing; }

  // The same from the spool's file. Any window may share one of these.
  ChunkId TryAcquireForSpool(Holders holders);
  bool IsSpools(ChunkId id) const { return SlabOf(id).use == Use::kSpool; }
  int spool_ready() const { return spool_count_.load(std::memory_order_relaxed); }

  Holders HoldersOf(ChunkId id) const { return EntryOf(id).holders.load(); }

  // A thread that exits parks its chunk, so that the next one fills the rest. The chunk keeps its kWriter.
  void Park(ChunkId id) { Push(parked_, id); }
  ChunkId TryUnpark() { return Pop(parked_); }

  char* Memory(ChunkId id) const { return SlabOf(id).memory + size_t{IndexOf(id)} * chunk::kBytes; }

  // A word beside each chunk, for whoever holds its kWriter.
  uint64_t& WriterNote(ChunkId id) const { return SlabOf(id).entries[IndexOf(id)].note; }

  // Another word beside each chunk, which is not 0 while the chunk is lent. Any thread may use it.
  std::atomic<uint64_t>& Loan(ChunkId id) const { return EntryOf(id).loan; }

  // Adds holders to a chunk that the caller holds, and so publishes its content to them.
  void Share(ChunkId id, Holders holders) { EntryOf(id).holders.fetch_or(holders); }

  // The chunk that begins at this address, or 0.
  ChunkId Find(uintptr_t address) const;

  int ready() const { return ready_count_.load(std::memory_order_relaxed); }

  // ---- For the agent's threads, one at a time ----

  // Maps address space for `count` chunks, besides those that only a writer holds. Touches none of it.
  absl::Status Reserve(size_t count);

  // Touches the pages of free chunks until `count` are ready, or returns those of all ready chunks to the system.
  void MakeReady(int count);
  void UnmakeReady();

  std::vector<ChunkId> HeldBy(Holders holder) const;

  // Takes `holders` off every chunk, and returns the pages that no other window keeps.
  void ReleaseAll(Holders holders);

  // Gives the ring `count` chunks, with their pages. They are those of a file from `offset` on, unless `fd` is -1.
  absl::Status MapRing(size_t count, int fd, size_t offset);

  // Keeps the ring's free chunks from being handed out, until MapRing.
  void HoldBackRing();

  // Lets go of their pages and of the file. It is safe in a forked child, which must call it.
  void UnmapRing() { Unmap(Use::kRing); }

  // Gives the spool `count` more chunks, which are those of a file from `offset` on. If it fails, it may have given
  // some.
  absl::Status GrowSpool(size_t count, int fd, size_t offset);
  size_t spool_chunks() const { return spool_chunks_; }

  // For a forked child.
  void UnmapSpool() { Unmap(Use::kSpool); }

  // Takes `holders` off one chunk, and returns its pages if that was all that it had.
  void Release(ChunkId id, Holders holders);

 private:
  enum class Use : uint8_t { kOrdinary, kRing, kSpool };

  static constexpr uint32_t kSlabChunks = 2048;
  static constexpr size_t kSlabBytes = size_t{kSlabChunks} * chunk::kBytes;

  struct Entry {
    std::atomic<Holders> holders = 0;
    std::atomic<ChunkId> next = 0;
    uint64_t note = 0;
    std::atomic<uint64_t> loan = 0;
  };

  struct Slab {
    char* memory = nullptr;
    Use use = Use::kOrdinary;
    std::array<Entry, kSlabChunks> entries;
  };

  // | times changed: 32 | top: 32 |. The count keeps a pop from mistaking a chunk that left and came back.
  using Stack = std::atomic<uint64_t>;

  static uint32_t IndexOf(ChunkId id) { return (id - 1) % kSlabChunks; }
  Slab& SlabOf(ChunkId id) const { return *slabs_[(id - 1) / kSlabChunks]; }
  Entry& EntryOf(ChunkId id) const { return SlabOf(id).entries[IndexOf(id)]; }
  ChunkId last_id() const { return slab_count_ * kSlabChunks; }

  void Push(Stack& stack, ChunkId id);
  ChunkId Pop(Stack& stack);
  ChunkId Hand(ChunkId id, Holders holders);
  absl::Status AddSlab(Use use);
  static absl::Status CheckRoomFor(size_t chunks);
  void Unmap(Use use);

  // Room for three windows of the largest size. A slab is published by pushing its chunks.
  std::array<Slab*, 3200> slabs_{};
  std::atomic<uint32_t> slab_count_ = 0;
  Stack ready_ = 0;
  Stack cold_ = 0;
  Stack parked_ = 0;
  Stack ring_ = 0;
  Stack ring_spare_ = 0;                // Those that a larger ring had, and that writers have let go of since.
  std::atomic<ChunkId> ring_last_ = 0;  // The last that is mapped.
  std::vector<ChunkId> ring_unused_;    // Of the ring's slabs, and in no stack.
  std::atomic<int> ready_count_ = 0;
  Stack spool_ = 0;
  std::atomic<int> spool_count_ = 0;
  ChunkId spool_last_ = 0;  // The last that is mapped.
  size_t spool_chunks_ = 0;
};

}  // namespace fleetprof::agent

#endif  // FLEETPROF_AGENT_RECORDER_CHUNK_POOL_H_
