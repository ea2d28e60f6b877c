// Measures time that overlapping events cover, in one pass and without copying them.
#ifndef FLEETPROF_TRACE_ANALYSIS_INTERVALS_H_
#define FLEETPROF_TRACE_ANALYSIS_INTERVALS_H_

#include <algorithm>
#include <cstdint>
#include <limits>
#include <queue>
#include <vector>

#include "trace/model/trace.h"

namespace fleetprof::trace {

// The length of a union of intervals, which must come in order of start.
class Coverage {
 public:
  // Returns how much is newly covered. That is the interval's last part.
  int64_t Add(int64_t start, int64_t end) {
    const int64_t added = std::max<int64_t>(0, end - std::max(start, reach_));
    reach_ = std::max(reach_, end);
    total_ += added;
    return added;
  }
  int64_t total() const { return total_; }
  int64_t reach() const { return reach_; }

 private:
  int64_t total_ = 0;
  int64_t reach_ = std::numeric_limits<int64_t>::min();
};

// A union of intervals, which must come in order of start, that can be asked about.
class IntervalSet {
 public:
  void Add(int64_t start, int64_t end) {
    if (const int64_t added = coverage_.Add(start, end); added > 0) pieces_.push_back({end - added, end, total()});
  }
  int64_t total() const { return coverage_.total(); }
  int64_t Overlap(int64_t start, int64_t end) const { return Before(end) - Before(start); }

 private:
  struct Piece {
    int64_t start, end, total_so_far;
  };
  int64_t Before(int64_t time) const {
    const auto piece = std::ranges::upper_bound(pieces_, time, {}, &Piece::end);
    if (piece == pieces_.end()) return total();
    return piece->total_so_far - (piece->end - std::max(piece->start, time));
  }

  Coverage coverage_;
  std::vector<Piece> pieces_;
};

// Calls visit(track, index) for the events of the chosen tracks, in order of start.
template <typename Chooser, typename Visitor>
void ForEachInOrder(const Process& process, Chooser chosen, Visitor visit) {
  using Head = std::pair<int64_t, EventRef>;
  std::priority_queue<Head, std::vector<Head>, std::greater<>> heads;
  for (uint32_t t = 0; t < process.tracks.size(); ++t) {
    if (chosen(process.tracks[t])) heads.push({process.tracks[t].start[0], {t, 0}});
  }
  while (!heads.empty()) {
    EventRef next = heads.top().second;
    heads.pop();
    const Track& track = process.tracks[next.track];
    const int64_t limit = heads.empty() ? std::numeric_limits<int64_t>::max() : heads.top().first;
    for (; next.index < track.size() && track.start[next.index] <= limit; ++next.index) visit(track, next.index);
    if (next.index < track.size()) heads.emplace(track.start[next.index], next);
  }
}

}  // namespace fleetprof::trace

#endif  // FLEETPROF_TRACE_ANALYSIS_INTERVALS_H_
