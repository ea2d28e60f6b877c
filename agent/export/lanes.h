// Spreads one thread's or one stream's events over lines. XPlane lets the events of a line nest, but not partly
// overlap.
//
// Give it the events in order of start, parents first.
#ifndef FLEETPROF_AGENT_EXPORT_LANES_H_
#define FLEETPROF_AGENT_EXPORT_LANES_H_

#include <algorithm>
#include <cstdint>
#include <functional>
#include <memory>
#include <queue>
#include <utility>
#include <vector>

namespace fleetprof::agent {

class Lanes {
 public:
  static constexpr uint32_t kMain = 0;
  static constexpr uint32_t kCounters = 1;
  static constexpr uint32_t kFirstSide = 2;

  // Past this, ranges overlap on the side lanes. They are all still in the file.
  static constexpr uint32_t kMaxSides = 4096;

  // The ranges that are open on the main lane. A loop may work on a copy, and put that back.
  class Nesting {
   public:
    explicit Nesting(int64_t* ends) : innermost_(ends), last_(ends + kMaxDepth) { *ends = INT64_MAX; }

    // A range that does not nest may be given again.
    [[gnu::always_inline]] bool TryAdd(int64_t start, int64_t end) {
      start = std::min(start, INT64_MAX - 1);
      while (*innermost_ <= start) --innermost_;
      if (end >= *innermost_) return end == *innermost_;
      if (innermost_ == last_) return false;
      *++innermost_ = end;
      return true;
    }

   private:
    int64_t* innermost_;  // Of their distinct ends, after one that nothing passes.
    int64_t* last_;
  };

  Nesting& nesting() { return nesting_; }

  // The main lane if the range nests there, and else a side lane.
  uint32_t Nest(int64_t start, int64_t end) { return nesting_.TryAdd(start, end) ? kMain : Aside(start, end); }

  // For a queue, whose work does not nest: the main lane if it is free, and else a side lane after the first.
  uint32_t InTurn(int64_t start, int64_t end) {
    if (start < main_free_at_) return Aside(start, end) + 1;
    main_free_at_ = end;
    return kMain;
  }

  // The first side lane that is free at `start`.
  uint32_t Aside(int64_t start, int64_t end) {
    while (!busy_.empty() && (busy_.top().first <= start || busy_.size() == kMaxSides)) {
      free_.push(busy_.top().second);
      busy_.pop();
    }
    if (free_.empty()) free_.push(kFirstSide + static_cast<uint32_t>(busy_.size()));
    const uint32_t lane = free_.top();
    free_.pop();
    busy_.emplace(end, lane);
    return lane;
  }

 private:
  static constexpr size_t kMaxDepth = 16000;

  template <typename T>
  using LeastFirst = std::priority_queue<T, std::vector<T>, std::greater<>>;

  // Few of its pages are ever touched.
  std::unique_ptr<int64_t[]> ends_ = std::make_unique_for_overwrite<int64_t[]>(1 + kMaxDepth);
  Nesting nesting_{ends_.get()};
  int64_t main_free_at_ = 0;
  LeastFirst<std::pair<int64_t, uint32_t>> busy_;
  LeastFirst<uint32_t> free_;
};

}  // namespace fleetprof::agent

#endif  // FLEETPROF_AGENT_EXPORT_LANES_H_
