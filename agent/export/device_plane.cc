#include "agent/export/device_plane.h"

#include <algorithm>
#include <array>
#include <map>
#include <set>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "agent/device/work_text.h"
#include "agent/export/lanes.h"
#include "agent/export/recent_ids.h"
#include "trace/xplane_names.h"

namespace fleetprof::agent {
namespace {

namespace xplane = trace::xplane;

// The ids of kFixedStats.
enum FixedStat : uint8_t {
  kCorrelationId = 1,
  kKernelDetails,
  kMemcpyDetails,
  kMemsetDetails,
  kFrameworkOp,
  kScope,
  kOccupancy,
  kGraph,
  kVendor,
  kName,
  kClockRate,
  kCoreCount,
  kMajor,
  kMinor,
  kMemorySize,
  kMemoryBandwidth,
};

constexpr std::array kFixedStats = {
    xplane::kCorrelationId, xplane::kKernelDetails, xplane::kMemcpyDetails, xplane::kMemsetDetails,
    xplane::kFrameworkOp,   xplane::kScope,         xplane::kOccupancy,     xplane::kGraphId,
    xplane::kDeviceVendor,  xplane::kDeviceName,    xplane::kClockRate,     xplane::kCoreCount,
    xplane::kComputeMajor,  xplane::kComputeMinor,  xplane::kMemorySize,    xplane::kMemoryBandwidth,
};
static_assert(kFixedStats.size() == kMemoryBandwidth);

// The details of this many shapes are written once, and referred to. Those of others are written with each event.
constexpr size_t kSharedDetails = 4096;

// What the events of one shape, or of one caller, have in common.
struct Encoded {
  uint64_t name = 0;
  std::string stats;
};

class DevicePlane : public Plane {
 public:
  DevicePlane(const Activity& activity, uint16_t device, int64_t number, const Slice& slice, const TimeAxis& axis)
      : activity_(activity), number_(number), slice_(slice), axis_(axis) {
    if (activity.devices.contains(device)) info_ = activity.devices.at(device);
    for (const Activity::Track& track : activity.tracks) {
      if (IsOnDevice(track.kind) && track.device == device && !slice.Of(track).empty()) tracks_.push_back(&track);
    }
    std::ranges::sort(tracks_, {}, &Activity::Track::queue);
    for (const Activity::Shape& shape : activity.shapes) {
      const bool is_ours = IsOnDevice(shape.work.kind) && shape.work.device == device;
      if (details_.size() < kSharedDetails) details_.push_back(is_ours ? Details(shape.work, info_) : "");
      if (is_ours)
        kinds_[shape.work.queue].insert(shape.work.kind == WorkKind::kKernel ? "Compute" : FixedName(shape.work));
    }
  }

  std::string Fields() const override {
    std::string fields = wire::NumberField(wire::kPlaneId, number_) +
                         wire::TextField(wire::kPlaneName, absl::StrCat(xplane::kGpuPlanePrefix, number_));
    for (const auto& [stat, text] : {std::pair(kVendor, info_.vendor), std::pair(kName, info_.name)}) {
      if (!text.empty()) fields += wire::PlaneStatField(stat, wire::TextField(wire::kStatString, text));
    }
    const auto add = [&](FixedStat stat, int arm, uint64_t value) {
      if (value != 0 || (stat == kMinor && info_.major != 0))
        fields += wire::PlaneStatField(stat, wire::NumberField(arm, value));
    };
    add(kClockRate, wire::kStatInt, info_.clock_khz);
    add(kCoreCount, wire::kStatInt, info_.cores);
    add(kMajor, wire::kStatInt, info_.major);
    add(kMinor, wire::kStatInt, info_.minor);
    add(kMemorySize, wire::kStatUint, info_.memory_bytes);
    add(kMemoryBandwidth, wire::kStatUint, info_.memory_bytes_per_second);
    return fields;
  }

  std::span<const std::string_view> FixedStats() const override { return kFixedStats; }
  size_t TrackCount() const override { return tracks_.size(); }

  Line LineOf(size_t track, uint32_t lane) const override {
    const uint32_t queue = tracks_[track]->queue;
    std::string name = absl::StrCat("Stream #", queue, "(", absl::StrJoin(kinds_.at(queue), ","), ")");
    if (lane != Lanes::kMain) absl::StrAppend(&name, xplane::kOverlapLineInfix, lane - Lanes::kFirstSide, ")");
    return {queue, name};
  }

  void Walk(size_t track, LineSink& sink) const override {
    Lanes lanes;
    RecentIds<Encoded> shapes;
    RecentIds<Encoded> callers;
    size_t walked = 0;
    for (const Activity::Entry& entry : slice_.Of(*tracks_[track])) {
      if (++walked % 2048 == 0 && !sink.Continue()) return;
      const Encoded& shape = shapes.Get(entry.shape, [&] { return EncodeShape(entry.shape, sink); });
      const Encoded& caller =
          callers.Get(entry.caller, [&] { return EncodeCaller(activity_.callers[entry.caller], sink); });
      const int64_t start = axis_.AtNs(entry.start);
      const int64_t end = axis_.AtNs(entry.end());
      const uint32_t lane = lanes.InTurn(start, end);
      char* const body = sink.Begin(lane);
      char* at = wire::EventFields(body, shape.name, start, end);
      if (entry.correlation != 0)
        at = wire::NumberStat(at, kCorrelationId, wire::kStatUint, activity_.CorrelationId(entry));
      sink.End(lane, body, std::ranges::copy(caller.stats, std::ranges::copy(shape.stats, at).out).out);
    }
  }

 private:
  Encoded EncodeShape(uint32_t index, LineSink& sink) const {
    const auto& [work, name, track] = activity_.shapes[index];
    const FixedStat details = work.kind == WorkKind::kKernel ? kKernelDetails
                              : work.kind == WorkKind::kCopy ? kMemcpyDetails
                                                             : kMemsetDetails;
    // Without details, no viewer counts it as a kernel or as a transfer.
    if (work.kind == WorkKind::kBarrier) return {sink.Name(NameUse::kEvent, activity_.names[name]), ""};
    std::array<char, 1024> stats;
    char* at = index < details_.size()
                   ? wire::NumberStat(stats.data(), details, wire::kStatRef, sink.Name(NameUse::kStat, details_[index]))
                   : wire::StringStat(stats.data(), details, Details(work, info_));
    if (work.kind == WorkKind::kKernel && info_.max_threads != 0)
      at = wire::DoubleStat(at, kOccupancy, OccupancyPercent(work, info_));
    if (work.graph != 0) at = wire::NumberStat(at, kGraph, wire::kStatUint, work.graph);
    return {sink.Name(NameUse::kEvent, activity_.names[name]), {stats.data(), at}};
  }

  static Encoded EncodeCaller(const Activity::Caller& caller, LineSink& sink) {
    std::array<char, 512> stats;
    char* at = stats.data();
    if (!caller.op.empty())
      at = wire::NumberStat(at, kFrameworkOp, wire::kStatRef, sink.Name(NameUse::kFrameworkOp, caller.op));
    if (!caller.scope.empty())
      at = wire::NumberStat(at, kScope, wire::kStatRef, sink.Name(NameUse::kStat, caller.scope));
    return {0, {stats.data(), at}};
  }

  const Activity& activity_;
  const int64_t number_;
  const Slice slice_;
  const TimeAxis axis_;
  DeviceInfo info_;
  std::vector<const Activity::Track*> tracks_;
  std::vector<std::string> details_;                      // By shape.
  std::map<uint32_t, std::set<std::string_view>> kinds_;  // Of the work on each queue.
};

}  // namespace

std::vector<std::unique_ptr<Plane>> MakeDevicePlanes(std::span<const Activity> activities, const Slice& slice,
                                                     const TimeAxis& axis) {
  std::vector<std::unique_ptr<Plane>> planes;
  int64_t first_number = 0;
  for (const Activity& activity : activities) {
    // Numbered by the whole trace, so that its parts agree.
    std::set<uint16_t> devices;
    for (const Activity::Track& track : activity.tracks) {
      if (IsOnDevice(track.kind) && !track.entries.empty()) devices.insert(track.device);
    }
    for (const uint16_t device : devices) {
      auto plane = std::make_unique<DevicePlane>(activity, device, first_number + device, slice, axis);
      if (plane->TrackCount() > 0) planes.push_back(std::move(plane));
    }
    if (!devices.empty()) first_number += *devices.rbegin() + 1;
  }
  return planes;
}

}  // namespace fleetprof::agent
