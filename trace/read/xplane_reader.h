// Reads one process from an XSpace, or from several that are its parts.
#ifndef FLEETPROF_TRACE_READ_XPLANE_READER_H_
#define FLEETPROF_TRACE_READ_XPLANE_READER_H_

#include <map>
#include <string>
#include <string_view>
#include <tuple>

#include "absl/status/statusor.h"
#include "trace/model/process_builder.h"
#include "trace/read/input.h"
#include "trace/read/options.h"
#include "trace/read/xplane_outline.h"

namespace fleetprof::trace {

class PlaneDecoder;

class XPlaneReader {
 public:
  XPlaneReader(ReadOptions options, Symbols& symbols) : options_(std::move(options)), symbols_(symbols) {}

  // Errors give the offset and the cause, and leave naming the file to the caller.
  absl::Status ReadPart(Input& input, std::string_view file);
  absl::StatusOr<Process> Finish() &&;

 private:
  absl::Status ReadPlane(const XPlaneOutline::Plane& plane, Input& input, std::string_view file);
  void ReadPlaneStats(const XPlaneOutline::Plane& plane, PlaneDecoder& decoder);
  uint32_t FindTrack(const XPlaneOutline::Plane& plane, const XPlaneOutline::Line& line);
  void Warn(std::string text);

  ReadOptions options_;
  Symbols& symbols_;
  ProcessBuilder builder_{&symbols_};
  std::map<std::tuple<std::string, int64_t, std::string>, uint32_t> tracks_;  // By plane, line id and line name.
  uint32_t last_track_ = kNoEvent;
  uint64_t events_ = 0;
  uint64_t unnamed_events_ = 0;
  uint64_t untimed_events_ = 0;
};

}  // namespace fleetprof::trace

#endif  // FLEETPROF_TRACE_READ_XPLANE_READER_H_
