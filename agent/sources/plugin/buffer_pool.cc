#include "agent/sources/plugin/buffer_pool.h"

#include <sys/mman.h>

#include <algorithm>
#include <map>

namespace fleetprof::agent::plugin {

bool BufferPool::Map() {
  if (memory_.load() != nullptr) return true;
  void* const memory = mmap(nullptr, kBuffers * kBufferBytes, PROT_READ | PROT_WRITE,
                            MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
  if (memory != MAP_FAILED) memory_.store(static_cast<char*>(memory));
  return memory != MAP_FAILED;
}

void* BufferPool::Lend() {
  char* const memory = memory_.load();
  for (size_t index = 0; index < kBuffers && memory != nullptr; ++index) {
    Slot& slot = slots_[index];
    if (State expected = kFree; !slot.state.compare_exchange_strong(expected, kChanging)) continue;
    slot.loan.store(loans_.fetch_add(1));
    slot.state.store(kOut);
    return memory + index * kBufferBytes;
  }
  return nullptr;
}

void BufferPool::TakeBack(const void* buffer, size_t used) {
  const uintptr_t offset = reinterpret_cast<uintptr_t>(buffer) - reinterpret_cast<uintptr_t>(memory_.load());
  if (offset % kBufferBytes != 0 || offset / kBufferBytes >= kBuffers) return;
  Slot& slot = slots_[offset / kBufferBytes];
  if (State expected = kOut; !slot.state.compare_exchange_strong(expected, kChanging)) return;
  slot.used = std::min(used, kBufferBytes);
  slot.state.store(kFull);
}

void BufferPool::Drain(absl::FunctionRef<void(void*, size_t)> take) {
  std::map<uint64_t, size_t> by_loan;
  for (size_t index = 0; index < kBuffers; ++index) {
    if (slots_[index].state.load() == kFull) by_loan[slots_[index].loan.load()] = index;
  }
  for (const auto& [loan, index] : by_loan) {
    char* const buffer = memory_.load() + index * kBufferBytes;
    if (slots_[index].used > 0) take(buffer, slots_[index].used);
    // It fails for a process that has locked its memory.
    if (madvise(buffer, kBufferBytes, MADV_DONTNEED) != 0) std::fill_n(buffer, kBufferBytes, 0);
    slots_[index].state.store(kFree);
  }
}

bool BufferPool::IsRunningShort() const {
  const auto is_free = [](const Slot& slot) { return slot.state.load() == kFree; };
  return static_cast<size_t>(std::ranges::count_if(slots_, is_free)) <= kBuffers * 5 / 8;
}

size_t BufferPool::CountOut(uint64_t from, uint64_t until) const {
  return std::ranges::count_if(slots_, [&](const Slot& slot) {
    return slot.state.load() == kOut && slot.loan.load() >= from && slot.loan.load() < until;
  });
}

}  // namespace fleetprof::agent::plugin
