// Counts steps as they end, so that a session can stop after a given number. Thread-safe and lock-free.
#ifndef FLEETPROF_AGENT_RECORDER_STEP_COUNTER_H_
#define FLEETPROF_AGENT_RECORDER_STEP_COUNTER_H_

#include <array>
#include <atomic>
#include <cstdint>
#include <optional>
#include <string_view>

#include "agent/recorder/chunk.h"
#include "agent/recorder/event.h"
#include "agent/recorder/thread_writer.h"

namespace fleetprof::agent {

// All orders are relaxed: each word stands alone, and opening the window publishes what Arm wrote.
class StepCounter {
 public:
  // Call it before the window opens. Steps that began before `now_ticks` do not count.
  void Arm(uint32_t target, std::string_view step_scope, uint64_t now_ticks) {
    for (Origin& origin : origins_) {
      origin.done.store(0, std::memory_order_relaxed);
      origin.reached_ticks.store(0, std::memory_order_relaxed);
    }
    best_.store(step_scope.empty() ? StepOrigin::kNone : StepOrigin::kScope, std::memory_order_relaxed);
    scope_hash_.store(step_scope.empty() ? 0 : HashName(step_scope), std::memory_order_relaxed);
    since_ticks_.store(now_ticks, std::memory_order_relaxed);
    target_.store(target, std::memory_order_relaxed);
  }

  // Called when a thread defines an event's name, which it does before that event begins.
  StepOrigin Classify(EventClass type, uint64_t name_hash) {
    const bool chosen =
        IsRange(type.kind) && name_hash != 0 && name_hash == scope_hash_.load(std::memory_order_relaxed);
    const StepOrigin origin = chosen ? StepOrigin::kScope : StepOriginOf(type);
    StepOrigin best = best_.load(std::memory_order_relaxed);
    while (origin > best && !best_.compare_exchange_weak(best, origin, std::memory_order_relaxed)) {
    }
    return origin;
  }

  void Ended(uint64_t token, uint64_t end_ticks) {
    using chunk::EventRecord;
    const uint32_t target = target_.load(std::memory_order_relaxed);
    const uint64_t length = (end_ticks - token) & EventRecord::kTicksMask;
    if (target == 0 || end_ticks - length < since_ticks_.load(std::memory_order_relaxed)) return;
    Origin& origin = origins_[token >> EventRecord::kOriginShift & 7];
    if (origin.done.fetch_add(1, std::memory_order_relaxed) + 1 == target) {
      origin.reached_ticks.store(end_ticks, std::memory_order_relaxed);
    }
  }

  // When the last wanted step ended, of the best origin that has begun any.
  std::optional<uint64_t> Reached() const {
    const auto best = static_cast<size_t>(best_.load(std::memory_order_relaxed));
    const uint64_t ticks = origins_[best].reached_ticks.load(std::memory_order_relaxed);
    return ticks != 0 ? std::optional(ticks) : std::nullopt;
  }

 private:
  struct Origin {
    std::atomic<uint64_t> done = 0;
    std::atomic<uint64_t> reached_ticks = 0;
  };

  std::array<Origin, kStepOriginCount> origins_;
  std::atomic<StepOrigin> best_ = StepOrigin::kNone;
  std::atomic<uint64_t> scope_hash_ = 0;
  std::atomic<uint64_t> since_ticks_ = 0;
  std::atomic<uint32_t> target_ = 0;
};

}  // namespace fleetprof::agent

#endif  // FLEETPROF_AGENT_RECORDER_STEP_COUNTER_H_
