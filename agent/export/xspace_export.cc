#include "agent/export/xspace_export.h"

#include <algorithm>
#include <cmath>
#include <mutex>
#include <span>
#include <vector>

#include "absl/strings/str_cat.h"
#include "agent/export/device_plane.h"
#include "agent/export/host_plane.h"
#include "trace/report_json.h"
#include "trace/threads_json.h"
#include "trace/xplane_names.h"

namespace fleetprof::agent {
namespace {

namespace xplane = trace::xplane;

constexpr int64_t kDayNs = int64_t{86400} * 1'000'000'000;

// Picoseconds overflow after 106 days.
constexpr int64_t kMaxSpanNs = 100 * kDayNs;

// About as much as a chunk holds.
constexpr size_t kEntriesPerCut = 512;

// Far beyond any real clock.
constexpr double kMaxDriftPpb = 1e8;
constexpr int64_t kMaxOffsetNs = kDayNs * 365 * 100;

std::string ReportText(trace::CaptureReport report, const ExportOptions& options) {
  for (const auto& [key, value] : options.labels) report.identity.labels[key] = value;
  return trace::ToJsonText(report);
}

class XSpaceExport : public ExportPlan {
 public:
  XSpaceExport(const Recording& recording, std::span<const Activity> activities, const trace::CaptureReport& report,
               const TimeAxis& axis, ExportOptions options, ExportLimits limits)
      : recording_(recording),
        activities_(activities),
        report_(report),
        report_json_(ReportText(report, options)),
        threads_json_(report.threads != nullptr ? trace::ToJsonText(*report.threads, options.offset_ns) : ""),
        axis_(axis),
        options_(std::move(options)),
        limits_(std::move(limits)) {
    std::vector<int64_t> cuts;
    for (const Segment& segment : recording.segments())
      cuts.push_back(axis.scale.Nanoseconds(segment.record().base_ticks));
    for (const Activity& activity : activities) {
      for (const Activity::Track& track : activity.tracks) {
        for (size_t at = 0; at < track.entries.size(); at += kEntriesPerCut) cuts.push_back(track.entries[at].start);
      }
    }
    std::ranges::sort(cuts);
    cuts.erase(std::unique(cuts.begin(), cuts.end()), cuts.end());
    Split(Slice{}, cuts);
  }

  uint32_t part_count() const override { return static_cast<uint32_t>(parts_.size()); }
  uint64_t part_bytes(uint32_t part) const override { return part < parts_.size() ? parts_[part].bytes : 0; }

  absl::Status Write(uint32_t part, uint64_t offset, const Sink& sink) const override {
    if (part >= parts_.size()) {
      return absl::OutOfRangeError(absl::StrCat("there is no part ", part, ": the trace has ", parts_.size()));
    }
    const uint64_t bytes = parts_[part].bytes;
    if (offset > bytes) {
      return absl::OutOfRangeError(absl::StrCat("offset ", offset, " is past the part's ", bytes, " bytes"));
    }
    // A piece that fits the processor's cache is sent fastest.
    Output out(std::clamp<uint64_t>(limits_.memory_bytes / 8, 32 << 10, 256 << 10), offset, sink);
    const std::shared_ptr<const Planes> planes = PlanesOf(part);
    for (const PlaneWriter& plane : *planes) plane.Write(out);
    out.Append(Trailer(part));
    if (absl::Status status = out.Finish(); !status.ok() || out.position() == bytes) return status;
    return absl::DataLossError("the recording changed while it was exported: something wrote to the agent's memory");
  }

 private:
  using Planes = std::vector<PlaneWriter>;

  struct Part {
    Slice slice;
    uint64_t bytes;
  };

  std::shared_ptr<const Planes> Measure(const Slice& slice) const {
    auto planes = std::make_shared<Planes>();
    std::vector<std::unique_ptr<Plane>> devices = MakeDevicePlanes(activities_, slice, axis_);
    ExportLimits limits = limits_;
    limits.planes = 1 + devices.size();
    planes->emplace_back(MakeHostPlane(recording_, activities_, slice, axis_), limits);
    for (std::unique_ptr<Plane>& device : devices) planes->emplace_back(std::move(device), limits);
    return planes;
  }

  // `cuts` are the times in the slice at which it may be cut, each with about as much data after it.
  void Split(const Slice& slice, std::span<const int64_t> cuts) {
    measured_.reset();
    measured_ = Measure(slice);
    measured_part_ = part_count();
    uint64_t bytes = Trailer(part_count()).size();
    for (const PlaneWriter& plane : *measured_) bytes += plane.bytes();
    if (bytes <= options_.max_part_bytes || cuts.size() <= 1) return parts_.push_back({slice, bytes});

    const size_t count = std::min<size_t>(cuts.size(), (bytes + bytes / 16) / options_.max_part_bytes + 1);
    for (size_t piece = 0; piece < count; ++piece) {
      const size_t first = cuts.size() * piece / count;
      const size_t end = cuts.size() * (piece + 1) / count;
      Split({first == 0 ? slice.from_ns : cuts[first], end == cuts.size() ? slice.until_ns : cuts[end]},
            cuts.subspan(first, end - first));
    }
  }

  // Only one part's name tables are kept at a time.
  std::shared_ptr<const Planes> PlanesOf(uint32_t part) const {
    const std::lock_guard lock(mutex_);
    if (measured_ == nullptr || measured_part_ != part) {
      measured_.reset();
      measured_ = Measure(parts_[part].slice);
      measured_part_ = part;
    }
    return measured_;
  }

  std::string Trailer(uint32_t part) const {
    std::string plane = wire::TextField(wire::kPlaneName, xplane::kEnvironmentPlane);
    uint64_t id = 0;
    const auto add = [&](std::string_view name, const std::string& value) {
      plane += wire::NameField(wire::kPlaneStatName, ++id, name);
      plane += wire::PlaneStatField(id, value);
    };
    const int64_t stop_unix_ns = options_.epoch_unix_ns + axis_.At(recording_.snapshot().stop_ticks);
    add(xplane::kProfileStartTime, wire::NumberField(wire::kStatUint, options_.epoch_unix_ns));
    add(xplane::kProfileStopTime, wire::NumberField(wire::kStatUint, stop_unix_ns));
    add(xplane::kPart, wire::NumberField(wire::kStatInt, part));
    add(xplane::kReport, wire::TextField(wire::kStatString, report_json_));
    if (part == 0 && !threads_json_.empty()) add(xplane::kThreads, wire::TextField(wire::kStatString, threads_json_));
    if (options_.error_ns) {
      add(xplane::kClockOffset, wire::NumberField(wire::kStatInt, options_.offset_ns));
      add(xplane::kClockDrift, wire::NumberField(wire::kStatInt, std::llround(options_.drift_ppb)));
      add(xplane::kClockError, wire::NumberField(wire::kStatInt, *options_.error_ns));
    }

    std::string trailer = wire::MessageField(wire::kSpacePlane, plane);
    for (const std::string& warning : report_.warnings) trailer += wire::TextField(wire::kSpaceWarning, warning);
    return trailer + wire::TextField(wire::kSpaceHostname, report_.identity.host);
  }

  const Recording& recording_;
  const std::span<const Activity> activities_;
  const trace::CaptureReport& report_;
  const std::string report_json_;
  const std::string threads_json_;
  const TimeAxis axis_;
  const ExportOptions options_;  // With no default left open.
  const ExportLimits limits_;
  std::vector<Part> parts_;

  mutable std::mutex mutex_;
  mutable std::shared_ptr<const Planes> measured_;
  mutable uint32_t measured_part_ = 0;
};

}  // namespace

absl::StatusOr<std::unique_ptr<ExportPlan>> PlanExport(const Recording& recording, std::span<const Activity> activities,
                                                       const trace::CaptureReport& report, const ExportOptions& options,
                                                       const ExportLimits& limits) {
  if (options.max_part_bytes != 0 && options.max_part_bytes < ExportOptions::kSmallestPartLimit) {
    return absl::InvalidArgumentError("max_part_bytes must be at least 1 MiB");
  }
  if (!(std::abs(options.drift_ppb) <= kMaxDriftPpb)) return absl::InvalidArgumentError("drift_ppb must be within 1e8");
  if (options.offset_ns > kMaxOffsetNs || options.offset_ns < -recording.start_unix_ns()) {
    return absl::InvalidArgumentError("offset_ns would move the trace to before 1970, or a century ahead");
  }
  const int64_t start = recording.start_unix_ns() + options.offset_ns;
  const int64_t epoch = options.epoch_unix_ns != 0 ? options.epoch_unix_ns : start;
  if (epoch < 0 || epoch > start || start - epoch > kMaxSpanNs / 2) {
    return absl::InvalidArgumentError(
        absl::StrCat("epoch_unix_ns must be at most 50 days before the trace's start, ", start, ", and not after it"));
  }
  const TimeAxis axis{recording.scale(), start - epoch, options.drift_ppb / 1e9};
  ExportOptions settled = options;
  settled.epoch_unix_ns = epoch;
  settled.max_part_bytes = options.max_part_bytes != 0
                               ? std::min(options.max_part_bytes, ExportOptions::kLargestPartLimit)
                               : ExportOptions::kLargestPartLimit;
  return std::make_unique<XSpaceExport>(recording, activities, report, axis, std::move(settled), limits);
}

}  // namespace fleetprof::agent
