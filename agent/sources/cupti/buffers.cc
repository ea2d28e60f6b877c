#include "agent/sources/cupti/buffers.h"

#include <cstdlib>

#include "agent/out_of_memory/survive.h"
#include "agent/sources/cupti/decoder.h"

namespace fleetprof::agent::cupti {
namespace {

std::atomic<Buffers*> the_buffers = nullptr;

}  // namespace

Buffers::Buffers(Recorder& recorder, const Library& library) : recorder_(recorder), library_(library) {
  the_buffers.store(this);
}

void Buffers::Request(uint8_t** buffer, size_t* size, size_t* max_records) {
  Buffers& self = *the_buffers.load(std::memory_order_acquire);
  std::span<char> lent = self.recorder_.Lend(SourceId::kCupti);
  if (lent.empty() && self.library_.version < kCuda12_9) lent = self.LendFromHeap();
  if (!lent.empty()) self.lent_.fetch_add(1, std::memory_order_relaxed);
  *buffer = reinterpret_cast<uint8_t*>(lent.data());
  *size = lent.size();
  *max_records = 0;
}

void Buffers::Complete(CUcontext /*context*/, uint32_t /*stream*/, uint8_t* buffer, size_t /*size*/,
                       size_t valid_size) {
  Buffers& self = *the_buffers.load(std::memory_order_acquire);
  const auto count = [&](std::span<char> bytes, bool is_discarded) {
    return CountRecords(self.library_, bytes, is_discarded);
  };
  // One that is neither is the buffer of a tool that had CUPTI before us.
  if (self.recorder_.TakeBack(buffer, valid_size, count) ||
      self.TakeBackToHeap({reinterpret_cast<char*>(buffer), valid_size})) {
    self.returned_.fetch_add(1, std::memory_order_relaxed);
  }
}

std::span<char> Buffers::LendFromHeap() {
  auto* const memory = static_cast<char*>(std::malloc(chunk::kBytes));
  if (memory == nullptr) return {};
  const std::lock_guard lock(heap_mutex_);
  if (Survives([&] { from_heap_.push_back(memory); })) return {memory, chunk::kBytes};
  std::free(memory);
  return {};
}

bool Buffers::TakeBackToHeap(std::span<char> bytes) {
  {
    const std::lock_guard lock(heap_mutex_);
    if (std::erase(from_heap_, bytes.data()) == 0) return false;
  }
  recorder_.Count(SourceId::kCupti, Loss::kDropped, CountRecords(library_, bytes, true));
  std::free(bytes.data());
  return true;
}

}  // namespace fleetprof::agent::cupti
