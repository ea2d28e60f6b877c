#include "trace/read/xplane_reader.h"

#include <algorithm>

#include "absl/strings/match.h"
#include "absl/strings/numbers.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/strip.h"
#include "trace/model/wording.h"
#include "trace/read/xplane_events.h"
#include "trace/report_json.h"
#include "trace/threads_json.h"
#include "trace/utf8.h"
#include "trace/xplane_names.h"

namespace fleetprof::trace {
namespace {

// A line's timestamp beyond this is Unix time, as TensorFlow wrote it before 2.13. That is 2001.
constexpr int64_t kLooksLikeUnixTime = 1'000'000'000'000'000'000;
constexpr int64_t kMaxLineStart = kMaxTime - 10'000'000'000'000'000;  // Leaves room for any offset in picoseconds.

std::optional<int64_t> DeviceNumber(std::string_view plane) {
  if (!absl::ConsumePrefix(&plane, xplane::kGpuPlanePrefix) && !absl::ConsumePrefix(&plane, xplane::kTpuPlanePrefix)) {
    return std::nullopt;
  }
  int64_t number = 0;
  return absl::SimpleAtoi(plane.substr(0, plane.find(' ')), &number) ? std::optional(number) : std::nullopt;
}

TrackKind KindOfLine(std::string_view plane, const XPlaneOutline::Line& line) {
  if (line.name == xplane::kCounterLine) return TrackKind::kCounters;
  const bool derived = static_cast<uint32_t>(line.id) - xplane::kFirstDerivedLineId < xplane::kDerivedLineIds;

  if (plane.starts_with(xplane::kTpuPlanePrefix)) {
    return DeviceNumber(plane) && line.name == xplane::kTpuOpsLine ? TrackKind::kStream : TrackKind::kMarkers;
  }
  if (derived) return TrackKind::kMarkers;
  if (line.name.ends_with(xplane::kSyncLineSuffix) || line.name.ends_with(xplane::kOverheadLineSuffix)) {
    return TrackKind::kMarkers;
  }
  if (DeviceNumber(plane)) return TrackKind::kStream;
  if (plane.starts_with("/device:")) return TrackKind::kMarkers;
  return absl::StrContains(line.name, xplane::kAsyncLineInfix) ? TrackKind::kAsync : TrackKind::kThread;
}

}  // namespace

void XPlaneReader::Warn(std::string text) {
  std::vector<std::string>& warnings = builder_.process().warnings;
  // Every part repeats the recorder's warnings.
  constexpr size_t kCompared = 1000;
  const auto end = warnings.begin() + static_cast<ptrdiff_t>(std::min(warnings.size(), kCompared));
  if (std::find(warnings.begin(), end, text) == end) warnings.push_back(std::move(text));
}

uint32_t XPlaneReader::FindTrack(const XPlaneOutline::Plane& plane, const XPlaneOutline::Line& line) {
  if (last_track_ != kNoEvent && absl::StrContains(line.name, xplane::kOverlapLineInfix)) return last_track_;
  const TrackKind kind = KindOfLine(plane.name, line);
  // A counter belongs to the process, whichever thread set it.
  const int64_t id = kind == TrackKind::kCounters ? 0 : line.id;
  const auto [entry, added] = tracks_.try_emplace({plane.name, id, line.name});
  if (added) {
    std::string name(kind == TrackKind::kCounters ? "counters" : line.name);
    entry->second = builder_.AddTrack({kind, id, std::move(name), DeviceNumber(plane.name)});
  }
  return last_track_ = entry->second;
}

void XPlaneReader::ReadPlaneStats(const XPlaneOutline::Plane& plane, PlaneDecoder& decoder) {
  Process& process = builder_.process();
  const std::optional<int64_t> device = DeviceNumber(plane.name);
  if (device && plane.name.starts_with(xplane::kTpuPlanePrefix)) process.devices[*device].name = "TPU";
  for (const Arg& stat : decoder.PlaneStats()) {
    const std::string_view key = symbols_.text(stat.key);
    const std::string_view text = stat.type == Arg::kString ? symbols_.text(static_cast<StringId>(stat.bits)) : "";
    if (device && key == xplane::kDeviceName) process.devices[*device].name = text;
    if (device && key == xplane::kDeviceVendor) process.devices[*device].vendor = text;
    if (key == xplane::kProfileStartTime && stat.type <= Arg::kUint && stat.bits <= kMaxTime) {
      process.epoch_unix_ns = static_cast<int64_t>(stat.bits);
    }
    if (key == xplane::kClockOffset && stat.type == Arg::kInt)
      process.clock_offset_ns = static_cast<int64_t>(stat.bits);
    if (key == xplane::kRank && stat.type == Arg::kInt) process.identity.rank = static_cast<int64_t>(stat.bits);
    if (key == xplane::kProcessId && stat.type <= Arg::kUint) process.identity.pid = static_cast<int64_t>(stat.bits);
    if (key == xplane::kReport) {
      absl::StatusOr<CaptureReport> report = ReportFromJsonText(text);
      if (!report.ok()) Warn(absl::StrCat("what was lost is unknown: ", report.status().message()));
      if (report.ok() && !process.report) process.report = *std::move(report);
    }
    if (key == xplane::kThreads && process.report) {
      const absl::StatusOr<std::shared_ptr<const ThreadsReport>> threads = ThreadsFromJsonText(text);
      if (!threads.ok()) Warn(ToUtf8(threads.status().message()));
      process.report->threads = threads.value_or(nullptr);
    }
  }
}

absl::Status XPlaneReader::ReadPlane(const XPlaneOutline::Plane& plane, Input& input, std::string_view file) {
  PlaneDecoder decoder(plane, options_, symbols_, builder_);
  last_track_ = kNoEvent;
  for (const XPlaneOutline::Line& line : plane.lines) {
    if (!input.Skip(line.begin - input.offset())) break;
    if (line.timestamp_ns > kMaxLineStart || line.timestamp_ns < -kMaxLineStart) {
      return absl::OutOfRangeError(absl::StrCat("at byte ", line.begin, ": a line's timestamp is out of range"));
    }
    const int64_t epoch = builder_.process().epoch_unix_ns;
    const int64_t start = line.timestamp_ns - (line.timestamp_ns > kLooksLikeUnixTime ? epoch : 0);
    const uint32_t track = FindTrack(plane, line);
    FieldStream fields(input);
    while (fields.Next(line.end)) {
      if (!fields.Is(4, wire::kBytes)) continue;
      const std::optional<std::string_view> event = fields.Bytes();
      if (!event) break;
      if (absl::Status added = decoder.AddEvent(*event, track, start); !added.ok()) fields.Fail(added);
      if (++events_ % 65536 == 0 && options_.progress) options_.progress(file, input.share_read());
    }
    if (!fields.status().ok()) return fields.status();
  }
  unnamed_events_ += decoder.unnamed_events();
  untimed_events_ += decoder.untimed_events();
  return absl::OkStatus();
}

absl::Status XPlaneReader::ReadPart(Input& input, std::string_view file) {
  absl::StatusOr<XPlaneOutline> outline = ReadOutline(input, options_);
  if (!outline.ok()) return outline.status();
  if (!input.status().ok()) return input.status();
  if (events_ + outline->events > options_.max_events) return TooManyEvents(options_);
  if (outline->cut_short) {
    Warn(absl::StrCat(ToUtf8(file), " is cut short: whatever followed byte ", input.offset() + input.window().size(),
                      " is missing"));
  }
  for (const std::string& warning : outline->warnings) Warn(ToUtf8(warning));
  if (!outline->host.empty()) builder_.process().identity.host = outline->host;
  for (const XPlaneOutline::Plane& plane : outline->planes) {
    PlaneDecoder decoder(plane, options_, symbols_, builder_);
    ReadPlaneStats(plane, decoder);
  }
  input.Rewind();
  for (const XPlaneOutline::Plane& plane : outline->planes) {
    if (absl::Status read = ReadPlane(plane, input, file); !read.ok()) return read;
  }
  return absl::OkStatus();
}

absl::StatusOr<Process> XPlaneReader::Finish() && {
  Process& process = builder_.process();
  process.format = "xplane";
  if (process.report) process.identity = process.report->identity;
  if (unnamed_events_ > 0) Warn(absl::StrCat("the names of ", FormatCount(unnamed_events_, "event"), " are missing"));
  if (untimed_events_ > 0)
    Warn(absl::StrCat("left out ", FormatCount(untimed_events_, "event"), " with no valid time"));
  return std::move(builder_).Finish();
}

}  // namespace fleetprof::trace
