// Memory for the contexts of one thread's operators, which is quicker than malloc.
//
// Only that thread takes from it, but any thread may give back, also after that one has exited.
#ifndef FLEETPROF_AGENT_SOURCES_TORCH_CONTEXT_POOL_H_
#define FLEETPROF_AGENT_SOURCES_TORCH_CONTEXT_POOL_H_

#include <algorithm>
#include <array>
#include <atomic>
#include <cstddef>
#include <new>

namespace fleetprof::agent::torch {

class ContextPool {
 public:
  static constexpr size_t kBytes = 24;
  static constexpr size_t kSlots = 8;

  ContextPool() = default;
  ContextPool(const ContextPool&) = delete;
  ContextPool& operator=(const ContextPool&) = delete;

  // A range that outlives its thread keeps the memory for good.
  ~ContextPool() {
    if (slots_ != nullptr && std::ranges::none_of(*slots_, &Slot::IsTaken)) delete slots_;
  }

  // Null if the slot whose turn it is belongs to a range that is still open.
  void* TryTake() {
    if (slots_ == nullptr) return nullptr;
    Slot& slot = (*slots_)[turn_++ % kSlots];
    if (slot.IsTaken()) return nullptr;
    slot.taken.store(true, std::memory_order_relaxed);
    return &slot;
  }

  // Release: the context is finished with before its owner can take the slot again.
  static void GiveBack(void* memory) { static_cast<Slot*>(memory)->taken.store(false, std::memory_order_release); }

 private:
  struct Slot {
    bool IsTaken() const { return taken.load(std::memory_order_acquire); }

    alignas(void*) std::array<char, kBytes> memory;
    std::atomic<bool> taken;
  };
  using Slots = std::array<Slot, kSlots>;

  Slots* const slots_ = new (std::nothrow) Slots{};
  size_t turn_ = 0;
};

}  // namespace fleetprof::agent::torch

#endif  // FLEETPROF_AGENT_SOURCES_TORCH_CONTEXT_POOL_H_
