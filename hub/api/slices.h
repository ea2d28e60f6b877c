// Tracks and slices as the API spells them. Times are the run's.
#ifndef FLEETPROF_HUB_API_SLICES_H_
#define FLEETPROF_HUB_API_SLICES_H_

#include <cstdint>
#include <span>
#include <string>

#include "hub/http/json.h"
#include "hub/runs/open_run.h"

namespace fleetprof::hub {

inline Json NumberOrNull(int64_t number) { return number == trace::lod::kNoNumber ? Json() : Json(number); }

Json DescribeTrack(const trace::lod::Index& index, const trace::lod::TrackRecord& track);

// With its arguments, the slices around it and its arrows.
Json DescribeSlice(const OpenRun& run, size_t process, const trace::lod::Placed& slice);

struct RowSpan {
  size_t process = 0;
  size_t track = 0;
  size_t first_depth = 0;
  size_t depths = 0;
};

struct Frame {
  int64_t from = 0;
  int64_t to = 0;
  int64_t pixels = 0;
  std::string_view search;  // Each name tells whether it has this text.
};

// What to draw of these rows, which must exist.
std::string DrawRows(const OpenRun& run, std::span<const RowSpan> spans, const Frame& frame);

}  // namespace fleetprof::hub

#endif  // FLEETPROF_HUB_API_SLICES_H_
