// Pairs the ends of NVTX's ranges with their beginnings. Neither class takes a lock.
#ifndef FLEETPROF_AGENT_SOURCES_NVTX_RANGES_H_
#define FLEETPROF_AGENT_SOURCES_NVTX_RANGES_H_

#include <array>
#include <atomic>
#include <cstdint>

#include "fleetprof/fleetprof.h"

namespace fleetprof::agent::nvtx {

// One thread's pushed ranges. Each domain is a stack of its own. It follows them while nothing records too, or a pop
// in a capture could end the wrong range.
class RangeStack {
 public:
  bool IsFull() const { return size_ == entries_.size(); }

  // Both return the range's depth in its domain, from 0. A pop with nothing to end returns -1.
  int Push(const void* domain, fleetprof_range range);
  int Pop(const void* domain, fleetprof_range& range);

 private:
  struct Entry {
    const void* domain;
    fleetprof_range range;
    int depth;
  };

  // The newest of a domain, or null.
  Entry* Top(const void* domain);

  std::array<Entry, 256> entries_{};
  uint32_t size_ = 0;
  uint32_t beyond_ = 0;  // Pushed while it was full.
};

// Started ranges, which any thread may end. NVTX's id is half as long as a range.
class RangeTable {
 public:
  // 0 if there is no room.
  uint64_t Reserve();
  void Fill(uint64_t id, fleetprof_range range);

  // Empty for an id that is not there.
  fleetprof_range Take(uint64_t id);

  // Frees the places of ranges that were never ended.
  void Clear();

 private:
  static constexpr uint64_t kBusy = ~uint64_t{0};

  struct Slot {
    std::atomic<uint64_t> id = 0;
    fleetprof_range range{};
  };

  std::atomic<uint64_t> last_id_ = 0;
  std::array<Slot, 16'384> slots_;
};

}  // namespace fleetprof::agent::nvtx

#endif  // FLEETPROF_AGENT_SOURCES_NVTX_RANGES_H_
