#include "agent/ring/copies.h"

#include <sys/mman.h>

#include <algorithm>
#include <cerrno>

namespace fleetprof::agent {

long double NanosPerTick(const Anchor& first, const Anchor& last) {
  if (last.ticks <= first.ticks || last.monotonic_ns <= first.monotonic_ns) return 1;
  return static_cast<long double>(last.monotonic_ns - first.monotonic_ns) /
         static_cast<long double>(last.ticks - first.ticks);
}

void CopyChunk(char* from, char* to) {
  const uint32_t committed = chunk::HeaderOf(from).committed.load(std::memory_order_acquire);
  // By whole words, since a range's end may be stored meanwhile. Relaxed: an end stands alone.
  for (uint32_t at = sizeof(chunk::Header); at < committed; at += sizeof(uint64_t))
    chunk::Store(to + at, std::atomic_ref(*reinterpret_cast<uint64_t*>(from + at)).load(std::memory_order_relaxed));
  // Last, so that a crash in the middle leaves what was there before.
  chunk::HeaderOf(to).format = chunk::HeaderOf(from).format;
  chunk::HeaderOf(to).committed.store(committed, std::memory_order_release);
}

Anchor AnchorAtTicks(const Anchor& first, const Anchor& last, uint64_t ticks) {
  const auto since = static_cast<long double>(static_cast<int64_t>(ticks - last.ticks));
  const auto ns = static_cast<int64_t>(std::clamp(since * NanosPerTick(first, last), -1e18L, 1e18L));
  return {ticks, last.monotonic_ns + ns, last.unix_ns + ns};
}

Anchor AnchorAtTime(const Anchor& first, const Anchor& last, int64_t unix_ns) {
  const int64_t ns = unix_ns - last.unix_ns;
  const auto ticks = static_cast<int64_t>(static_cast<long double>(ns) / NanosPerTick(first, last));
  return {last.ticks + ticks, last.monotonic_ns + ns, unix_ns};
}

absl::StatusOr<char*> MakeRoom(Snapshot& snapshot, size_t count) {
  const size_t bytes = std::max<size_t>(count, 1) * chunk::kBytes;
  void* const memory = mmap(nullptr, bytes, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
  if (memory == MAP_FAILED) return absl::ErrnoToStatus(errno, "cannot map memory for a copy of the ring");
  madvise(memory, bytes, MADV_DONTFORK);
  snapshot.copies.reset(memory, [bytes](void* mapped) { munmap(mapped, bytes); });
  return static_cast<char*>(memory);
}

void AddCopy(Snapshot& snapshot, char* copy) {
  const uint32_t committed = chunk::HeaderOf(copy).committed.load();
  if (chunk::HeaderOf(copy).format != chunk::kBufferFormat) return snapshot.chunks.push_back({copy, committed});
  const auto& header = *reinterpret_cast<const chunk::BufferHeader*>(copy);
  snapshot.buffers.push_back({header.source, header.lent_ticks, {copy + sizeof header, copy + committed}});
}

}  // namespace fleetprof::agent
