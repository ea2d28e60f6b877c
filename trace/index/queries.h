// Questions about the slices of one process in an index. Times are the process's own.
#ifndef FLEETPROF_TRACE_INDEX_QUERIES_H_
#define FLEETPROF_TRACE_INDEX_QUERIES_H_

#include <cstdint>
#include <optional>
#include <string_view>
#include <utility>
#include <vector>

#include "absl/container/flat_hash_map.h"
#include "trace/index/index.h"

namespace fleetprof::trace::lod {

// The slice of a row that covers `time`, or else the nearest within `reach`.
std::optional<Placed> SliceAt(const Index& index, const RowRecord& row, int64_t time, int64_t reach);

// The slices above one that contain it, the outermost first.
std::vector<Placed> Enclosing(const Index& index, const Placed& inner);

// The arrows that reach or leave a slice, and those that leave what it contains. At most `limit`, as (from, to).
std::vector<std::pair<Placed, Placed>> ArrowsOf(const Index& index, const Placed& slice, size_t limit);

// The outermost slice that has exactly these times.
std::optional<Placed> SliceWithTimes(const Index& index, const ProcessRecord& process, int64_t start, int64_t duration);

// The longest slice that has this name.
std::optional<Placed> LongestNamed(const Index& index, const ProcessRecord& process, std::string_view name);

// The slices whose names contain some text, whatever the case of its ASCII letters. The index must outlive it.
class Search {
 public:
  Search(const Index& index, std::string_view text);

  // These three cover all of the index's processes.
  uint64_t count() const { return count_; }

  // Matches are in order of start, and then of id.
  using Position = std::pair<int64_t, int64_t>;

  // The nearest match that lies after `from` or before it, and starts no farther than `limit`.
  std::optional<Placed> Next(const ProcessRecord& process, Position from, int64_t limit) const;
  std::optional<Placed> Previous(const ProcessRecord& process, Position from, int64_t limit) const;

 private:
  bool Matches(const Slice& slice) const { return slice.label < matches_.size() && matches_[slice.label]; }

  const Index& index_;
  std::vector<bool> matches_;  // By label.
  uint64_t count_ = 0;
  int64_t first_start_ = INT64_MAX;
  int64_t last_start_ = INT64_MIN;
};

// Of the slices that overlap a range, each with its whole duration.
struct Totals {
  void Add(const Totals& more);

  uint64_t calls = 0;
  double total = 0;  // Many processes together may pass 64 bits.
  double self = 0;
  int64_t min = INT64_MAX;
  int64_t max = 0;
};
using TotalsByName = absl::flat_hash_map<std::pair<std::string_view, Kind>, Totals>;

// Adds the slices of `tracks` that overlap [from, to). The names point into the index.
void AddTotals(const Index& index, std::span<const TrackRecord> tracks, int64_t from, int64_t to, TotalsByName& totals);

}  // namespace fleetprof::trace::lod

#endif  // FLEETPROF_TRACE_INDEX_QUERIES_H_
