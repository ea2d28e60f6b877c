#include "agent/sources/nvtx/ranges.h"

#include <algorithm>

namespace fleetprof::agent::nvtx {

RangeStack::Entry* RangeStack::Top(const void* domain) {
  for (uint32_t above = size_; above > 0; --above) {
    if (entries_[above - 1].domain == domain) return &entries_[above - 1];
  }
  return nullptr;
}

int RangeStack::Push(const void* domain, fleetprof_range range) {
  if (IsFull()) return static_cast<int>(size_ + beyond_++);
  const Entry* const top = Top(domain);
  const int depth = top != nullptr ? top->depth + 1 : 0;
  entries_[size_++] = {domain, range, depth};
  return depth;
}

int RangeStack::Pop(const void* domain, fleetprof_range& range) {
  if (beyond_ > 0) return static_cast<int>(size_ + --beyond_);
  Entry* const top = Top(domain);
  if (top == nullptr) return -1;
  range = top->range;
  const int depth = top->depth;
  std::copy(top + 1, entries_.data() + size_--, top);
  return depth;
}

uint64_t RangeTable::Reserve() {
  for (int attempt = 0; attempt < 64; ++attempt) {
    const uint64_t id = last_id_.fetch_add(1, std::memory_order_relaxed) + 1;
    if (uint64_t none = 0; slots_[id % slots_.size()].id.compare_exchange_strong(none, kBusy)) return id;
  }
  return 0;
}

void RangeTable::Fill(uint64_t id, fleetprof_range range) {
  Slot& slot = slots_[id % slots_.size()];
  slot.range = range;
  slot.id.store(id);
}

fleetprof_range RangeTable::Take(uint64_t id) {
  Slot& slot = slots_[id % slots_.size()];
  if (id == 0 || id == kBusy || !slot.id.compare_exchange_strong(id, kBusy)) return {};
  const fleetprof_range range = slot.range;
  slot.id.store(0);
  return range;
}

void RangeTable::Clear() {
  // Slots that were never used are not touched.
  const uint64_t used = std::min<uint64_t>(last_id_.load() + 1, slots_.size());
  for (uint64_t index = 0; index < used; ++index) Take(slots_[index].id.load());
}

}  // namespace fleetprof::agent::nvtx
