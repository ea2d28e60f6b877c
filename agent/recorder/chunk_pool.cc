#include "agent/recorder/chunk_pool.h"

#include <sys/mman.h>

#include <algorithm>
#include <cerrno>
#include <memory>

#include "absl/cleanup/cleanup.h"

namespace fleetprof::agent {
namespace {

// Newer than the oldest headers that we build with. A kernel that lacks one refuses it, which does no harm.
constexpr int kWipeOnFork = 18;
constexpr int kPopulateWrite = 23;

constexpr size_t kPageBytes = 4096;

// While pages are being returned, the application's calls to mmap wait. This keeps each wait short.
constexpr size_t kMaxReturnBytes = size_t{4} << 20;

// At `address`, or anywhere if that is null. Returns null on failure.
char* MapMemory(char* address, size_t bytes) {
  // In a host that has called mlockall, a writable mapping would be filled at once. One that replaces another must be
  // readable throughout.
  const int fixed = address != nullptr ? MAP_FIXED : 0;
  void* const memory = mmap(address, bytes, fixed != 0 ? PROT_READ | PROT_WRITE : PROT_NONE,
                            MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE | fixed, -1, 0);
  if (memory == MAP_FAILED) return nullptr;
  munlock(memory, bytes);
  if (fixed == 0 && mprotect(memory, bytes, PROT_READ | PROT_WRITE) != 0) {
    munmap(memory, bytes);
    return nullptr;
  }
  madvise(memory, bytes, kWipeOnFork);
  // A huge page would take memory beyond a small budget.
  madvise(memory, bytes, MADV_NOHUGEPAGE);
  return static_cast<char*>(memory);
}

absl::Status CannotMap() {
  return absl::ResourceExhaustedError(absl::ErrnoToStatus(errno, "cannot map the buffer").message());
}

// Puts a file's pages in the place of some chunks' unless `fd` is -1, and touches them.
absl::Status Back(char* memory, size_t bytes, int fd, size_t offset) {
  if (fd != -1 &&
      mmap(memory, bytes, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_FIXED, fd, static_cast<off_t>(offset)) == MAP_FAILED)
    return CannotMap();
  for (size_t done = 0; done < bytes; done += kMaxReturnBytes)
    madvise(memory + done, std::min(kMaxReturnBytes, bytes - done), kPopulateWrite);
  return absl::OkStatus();
}

}  // namespace

ChunkPool::~ChunkPool() {
  for (uint32_t i = 0; i < slab_count_; ++i) {
    munmap(slabs_[i]->memory, kSlabBytes);
    delete slabs_[i];
  }
}

// A push releases and a pop acquires, so all that one holder did with a chunk comes before the next one's use of it.
void ChunkPool::Push(Stack& stack, ChunkId id) {
  uint64_t top = stack.load(std::memory_order_relaxed);
  do {
    EntryOf(id).next.store(static_cast<ChunkId>(top), std::memory_order_relaxed);
  } while (!stack.compare_exchange_weak(top, ((top >> 32) + 1) << 32 | id, std::memory_order_release,
                                        std::memory_order_relaxed));
}

ChunkId ChunkPool::Pop(Stack& stack) {
  uint64_t top = stack.load(std::memory_order_acquire);
  while (const auto id = static_cast<ChunkId>(top)) {
    const uint64_t rest = ((top >> 32) + 1) << 32 | EntryOf(id).next.load(std::memory_order_relaxed);
    if (stack.compare_exchange_weak(top, rest, std::memory_order_acquire)) return id;
  }
  return 0;
}

ChunkId ChunkPool::TryAcquire(Holders holders) {
  ChunkId id = Pop(ready_);
  if (id != 0) ready_count_.fetch_sub(1, std::memory_order_relaxed);
  return Hand(id != 0 ? id : Pop(cold_), holders);
}

ChunkId ChunkPool::TryAcquireForSpool(Holders holders) {
  const ChunkId id = Pop(spool_);
  if (id != 0) spool_count_.fetch_sub(1, std::memory_order_relaxed);
  return Hand(id, holders);
}

ChunkId ChunkPool::Hand(ChunkId id, Holders holders) {
  if (id == 0) return 0;
  chunk::Header& header = chunk::HeaderOf(Memory(id));
  header.format = chunk::kFormat;
  header.committed.store(sizeof header, std::memory_order_relaxed);
  // Publishes the header to HeldBy.
  EntryOf(id).holders.store(holders);
  return id;
}

void ChunkPool::Drop(ChunkId id, Holders holders) {
  const Holders before = EntryOf(id).holders.fetch_and(~holders);
  // A spool lasts as long as its process, so its chunks are used once.
  if (before == 0 || (before & ~holders) != 0 || IsSpools(id)) return;
  Push(!IsRings(id) ? cold_ : id <= ring_last_.load() ? ring_ : ring_spare_, id);
}

void ChunkPool::Release(ChunkId id, Holders holders) {
  if (IsRings(id)) {
    // After a crash it must not look as if it were in use.
    chunk::HeaderOf(Memory(id)).committed.store(0, std::memory_order_relaxed);
  } else if (HoldersOf(id) == holders) {
    madvise(Memory(id), chunk::kBytes, MADV_DONTNEED);
  }
  Drop(id, holders);
}

ChunkId ChunkPool::Find(uintptr_t address) const {
  for (uint32_t slab = 0, count = slab_count_; slab < count; ++slab) {
    const uintptr_t offset = address - reinterpret_cast<uintptr_t>(slabs_[slab]->memory);
    if (offset < kSlabBytes && offset % chunk::kBytes == 0) return slab * kSlabChunks + offset / chunk::kBytes + 1;
  }
  return 0;
}

absl::Status ChunkPool::AddSlab(Use use) {
  if (slab_count_ == slabs_.size()) return absl::ResourceExhaustedError("the buffers together are too large");
  std::unique_ptr<Slab> slab(new Slab{.use = use});
  slab->memory = MapMemory(nullptr, kSlabBytes);
  if (slab->memory == nullptr) return CannotMap();
  slabs_[slab_count_] = slab.release();
  ++slab_count_;  // Publishes it to Find.
  return absl::OkStatus();
}

// Slabs are never unmapped, so a buffer that is refused halfway would keep the last of the host's address space.
absl::Status ChunkPool::CheckRoomFor(size_t chunks) {
  const size_t bytes = (chunks + kSlabChunks - 1) / kSlabChunks * kSlabBytes;
  if (bytes <= kSlabBytes) return absl::OkStatus();
  char* const room = MapMemory(nullptr, bytes);
  // EAGAIN is the limit on locked memory, against which only one slab at a time counts.
  if (room == nullptr) return errno == EAGAIN ? absl::OkStatus() : CannotMap();
  munmap(room, bytes);
  return absl::OkStatus();
}

absl::Status ChunkPool::Reserve(size_t count) {
  for (ChunkId id = 1; id <= last_id(); ++id)
    count += SlabOf(id).use != Use::kOrdinary || HoldersOf(id) == kWriter ? 1 : 0;
  const ChunkId had = last_id();
  absl::Status status = CheckRoomFor(count - std::min<size_t>(had, count));
  const absl::Cleanup offer = [&] {
    for (ChunkId id = last_id(); id > had; --id) Push(cold_, id);
  };
  while (status.ok() && last_id() < count) status = AddSlab(Use::kOrdinary);
  return status;
}

absl::Status ChunkPool::MapRing(size_t count, int fd, size_t offset) {
  // A chunk that an idle thread still holds from an earlier ring joins this one when that thread lets go, if it is
  // mapped.
  size_t lacking = count;
  for (uint32_t slab = 0; slab < slab_count_; ++slab)
    lacking -= slabs_[slab]->use == Use::kRing ? std::min<size_t>(lacking, kSlabChunks) : 0;
  if (absl::Status status = CheckRoomFor(lacking); !status.ok()) return status;
  ChunkId last_mapped = 0;
  for (size_t slab = 0, mapped = 0; mapped < count; ++slab) {
    if (slab == slab_count_) {
      if (absl::Status status = AddSlab(Use::kRing); !status.ok()) return status;
      for (ChunkId id = last_id() - kSlabChunks + 1; id <= last_id(); ++id) ring_unused_.push_back(id);
    }
    if (slabs_[slab]->use != Use::kRing) continue;
    const size_t chunks = std::min<size_t>(count - mapped, kSlabChunks);
    absl::Status status = Back(slabs_[slab]->memory, chunks * chunk::kBytes, fd, offset + mapped * chunk::kBytes);
    if (!status.ok()) return status;
    mapped += chunks;
    last_mapped = static_cast<ChunkId>(slab * kSlabChunks + chunks);
  }
  ring_last_.store(last_mapped);
  HoldBackRing();
  std::ranges::sort(ring_unused_, std::greater());
  std::erase_if(ring_unused_, [&](ChunkId id) {
    if (id <= last_mapped) Push(ring_, id);
    return id <= last_mapped;
  });
  return absl::OkStatus();
}

absl::Status ChunkPool::GrowSpool(size_t count, int fd, size_t offset) {
  while (count > 0) {
    if (spool_last_ % kSlabChunks == 0) {
      if (absl::Status status = AddSlab(Use::kSpool); !status.ok()) return status;
      spool_last_ = last_id() - kSlabChunks;
    }
    const auto chunks = static_cast<ChunkId>(std::min<size_t>(count, kSlabChunks - spool_last_ % kSlabChunks));
    const size_t bytes = size_t{chunks} * chunk::kBytes;
    if (absl::Status status = Back(Memory(spool_last_ + 1), bytes, fd, offset); !status.ok()) return status;
    spool_count_.fetch_add(static_cast<int>(chunks), std::memory_order_relaxed);
    for (ChunkId id = spool_last_ + chunks; id > spool_last_; --id) Push(spool_, id);
    spool_last_ += chunks;
    spool_chunks_ += chunks;
    offset += bytes;
    count -= chunks;
  }
  return absl::OkStatus();
}

void ChunkPool::Unmap(Use use) {
  for (uint32_t slab = 0; slab < slab_count_; ++slab) {
    if (slabs_[slab]->use == use) MapMemory(slabs_[slab]->memory, kSlabBytes);
  }
}

void ChunkPool::HoldBackRing() {
  for (Stack* const stack : {&ring_, &ring_spare_}) {
    while (const ChunkId id = Pop(*stack)) ring_unused_.push_back(id);
  }
}

void ChunkPool::MakeReady(int count) {
  for (int missing = count - ready(); missing > 0; --missing) {
    const ChunkId id = Pop(cold_);
    if (id == 0) return;
    char* const memory = Memory(id);
    if (madvise(memory, chunk::kBytes, kPopulateWrite) != 0) {
      for (size_t at = 0; at < chunk::kBytes; at += kPageBytes) static_cast<volatile char*>(memory)[at] = 0;
    }
    Push(ready_, id);
    ready_count_.fetch_add(1, std::memory_order_relaxed);
  }
}

void ChunkPool::UnmakeReady() {
  while (const ChunkId id = Pop(ready_)) {
    ready_count_.fetch_sub(1, std::memory_order_relaxed);
    madvise(Memory(id), chunk::kBytes, MADV_DONTNEED);
    Push(cold_, id);
  }
}

std::vector<ChunkId> ChunkPool::HeldBy(Holders holder) const {
  std::vector<ChunkId> held;
  for (ChunkId id = 1; id <= last_id(); ++id) {
    if ((EntryOf(id).holders.load() & holder) != 0) held.push_back(id);
  }
  return held;
}

void ChunkPool::ReleaseAll(Holders holders) {
  // A destructor calls this, so it must not allocate.
  // Pages go before the holders do, since a free chunk may be taken at once. An idle thread may still hold such a
  // chunk as its writer, but whatever it adds there belongs to no window.
  char* run = nullptr;
  size_t run_bytes = 0;
  for (ChunkId id = 1; id <= last_id(); ++id) {
    const Holders held_by = EntryOf(id).holders.load();
    if ((held_by & holders) == 0 || (held_by & ~holders & ~kWriter) != 0 || IsRings(id)) continue;
    if (run == nullptr || Memory(id) != run + run_bytes || run_bytes >= kMaxReturnBytes) {
      if (run != nullptr) madvise(run, run_bytes, MADV_DONTNEED);
      run = Memory(id);
      run_bytes = 0;
    }
    run_bytes += chunk::kBytes;
  }
  if (run != nullptr) madvise(run, run_bytes, MADV_DONTNEED);
  for (ChunkId id = last_id(); id > 0; --id) {
    if ((EntryOf(id).holders.load() & holders) != 0) Drop(id, holders);
  }
}

}  // namespace fleetprof::agent
