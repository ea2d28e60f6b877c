#include "trace/index/rows.h"

#include <vector>

namespace fleetprof::trace::lod {

Column<uint32_t> AssignRows(const Track& track) {
  // Bounds the search for a free row, so that time stays linear however many events overlap.
  constexpr uint32_t kTries = 64;
  Column<uint32_t> rows;
  rows.Resize(track.size());
  std::vector<int64_t> ends;
  uint32_t cursor = 0;
  const auto find = [&](uint32_t highest, int64_t start) {
    const auto count = static_cast<uint32_t>(ends.size());
    for (uint32_t row = highest; row < highest + kTries; ++row) {
      if (row == count || ends[row] <= start) return row;
    }
    // Ranges that wait in a queue end in the order in which they began, so the row after the last one is likely free.
    for (uint32_t tries = 0; tries < kTries; ++tries) {
      cursor = cursor + 1 < count ? std::max(cursor + 1, highest) : highest;
      if (ends[cursor] <= start) return cursor;
    }
    return count;
  };
  for (uint32_t i = 0; i < track.size(); ++i) {
    const uint32_t parent = track.parent.GetOr(i, kNoEvent);
    rows[i] = find(parent == kNoEvent ? 0 : rows[parent] + 1, track.start[i]);
    if (rows[i] == ends.size()) ends.emplace_back();
    ends[rows[i]] = track.end(i);
  }
  return rows;
}

}  // namespace fleetprof::trace::lod
