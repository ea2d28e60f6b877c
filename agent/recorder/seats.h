// Finds the calling thread's T in a few instructions and with no call.
//
//   T* mine = seats.Find();
//   if (mine == nullptr) seats.Take(FindSlowly());
//   seats.Leave();   // before the thread exits
//
// It is only a cache: a thread whose seat another has is never found. A thread_local cannot do this job. In a library
// that is loaded late it costs a call, or else some of the little static space that the host's own libraries may need.
#ifndef FLEETPROF_AGENT_RECORDER_SEATS_H_
#define FLEETPROF_AGENT_RECORDER_SEATS_H_

#include <array>
#include <atomic>
#include <cstdint>

#include "local/processor.h"

namespace fleetprof::agent {

template <typename T>
class Seats {
 public:
  // Relaxed: only this thread can have stored its own pointer.
  [[gnu::always_inline]] T* Find() const {
    const uintptr_t self = processor::ThreadPointer();
    const Seat& seat = seats_[IndexOf(self)];
    if (seat.owner.load(std::memory_order_relaxed) != self) return nullptr;
    if (seat.value == nullptr) __builtin_unreachable();
    return seat.value;
  }

  // Acquire here and release in Leave: one owner is done with `value` before the next writes it.
  void Take(T& value) {
    const uintptr_t self = processor::ThreadPointer();
    Seat& seat = seats_[IndexOf(self)];
    uintptr_t owner = seat.owner.load(std::memory_order_relaxed);
    if (owner == self || (owner == 0 && seat.owner.compare_exchange_strong(owner, self, std::memory_order_acquire))) {
      seat.value = &value;
    }
  }

  void Leave() {
    if (Find() != nullptr) seats_[IndexOf(processor::ThreadPointer())].owner.store(0, std::memory_order_release);
  }

 private:
  static constexpr int kIndexBits = 9;

  struct Seat {
    std::atomic<uintptr_t> owner = 0;
    T* value = nullptr;
  };

  static size_t IndexOf(uintptr_t thread) { return thread * 0x9E3779B97F4A7C15 >> (64 - kIndexBits); }

  std::array<Seat, size_t{1} << kIndexBits> seats_;
};

}  // namespace fleetprof::agent

#endif  // FLEETPROF_AGENT_RECORDER_SEATS_H_
