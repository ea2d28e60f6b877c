#include "trace/analysis/device_time.h"

#include <algorithm>

#include "absl/container/flat_hash_map.h"
#include "absl/strings/str_cat.h"
#include "trace/model/classify.h"

namespace fleetprof::trace {
namespace {

constexpr std::array<std::pair<std::string_view, std::string_view>, kIdleReasons> kReasonWords = {{
    {"launch", "waiting for launches"},
    {"after_sync", "waiting for launches after the host synchronised"},
    {"between_steps", "between steps"},
    {"queued", "between queued kernels"},
    {"dependency", "waiting for an event, another device or the driver"},
    {"unknown", "before work whose launch was not recorded"},
}};
constexpr size_t kHostPlacesKept = 5;
constexpr int kMaxDepth = 256;

class DeviceMeter {
 public:
  DeviceMeter(const Symbols& symbols, const Process& process, const IntervalSet& step_time, DeviceTime& result)
      : symbols_(symbols), process_(process), step_time_(step_time), result_(result) {}

  void Measure() {
    std::optional<int64_t> first;
    Coverage any, compute, communication, kernels;
    ForEachWork([&](const Track& stream, uint32_t i) {
      const int64_t start = stream.start[i];
      if (first && start > any.reach()) ExplainGap(any.reach(), start, stream.launch.GetOr(i));
      if (!first) first = start;
      const Kind kind = symbols_.label(stream.label[i]).kind;
      any.Add(start, stream.end(i));
      if (IsKernel(kind)) kernels.Add(start, stream.end(i));
      if (kind == Kind::kKernel) compute.Add(start, stream.end(i));
      if (kind == Kind::kCommunication) communication.Add(start, stream.end(i));
    });
    if (!first) return;
    result_.span = any.reach() - *first;
    result_.compute = compute.total();
    result_.communication = kernels.total() - compute.total();
    result_.hidden_communication = communication.total() - result_.communication;
    result_.copies = any.total() - kernels.total();
    result_.idle = result_.span - any.total();
    result_.span_in_steps = step_time_.Overlap(*first, any.reach());
    ListHostPlaces();
    DescribeLaunches();
  }

 private:
  template <typename Visitor>
  void ForEachWork(Visitor visit) const {
    ForEachInOrder(
        process_, [&](const Track& track) { return track.kind == TrackKind::kStream && track.device == result_.id; },
        visit);
  }

  void Charge(IdleReason reason, int64_t time, int64_t in_steps) {
    result_.idle_by_reason[static_cast<size_t>(reason)] += time;
    result_.idle_in_steps_by_reason[static_cast<size_t>(reason)] += in_steps;
  }

  void ExplainGap(int64_t begin, int64_t end, EventRef launch) {
    const int64_t in_steps = step_time_.Overlap(begin, end);
    result_.idle_in_steps += in_steps;
    if (end - begin > result_.longest_gap) {
      result_.longest_gap = end - begin;
      result_.longest_gap_start = begin;
    }
    if (!launch) return Charge(IdleReason::kUnknown, end - begin, in_steps);
    const Track& thread = process_.tracks[launch.track];
    const int64_t launched = std::clamp(thread.end(launch.index), begin, end);
    // The short way from a late launch to its start is part of being late.
    const int64_t late_until = launched > begin && end - launched < kQueueGapNs ? end : launched;
    const int64_t late_in_steps = late_until > begin ? step_time_.Overlap(begin, late_until) : 0;
    Charge(end - late_until < kQueueGapNs ? IdleReason::kQueued : IdleReason::kDependency, end - late_until,
           in_steps - late_in_steps);
    if (late_until == begin) return;

    const int64_t late = step_time_.total() > 0 ? late_in_steps : late_until - begin;
    Charge(IdleReason::kBetweenSteps, late_until - begin - late, 0);
    const uint32_t at_begin = thread.EventAt(begin);
    const bool was_waiting = at_begin != kNoEvent && at_begin != launch.index &&
                             symbols_.label(thread.label[at_begin]).kind == Kind::kRuntime &&
                             WaitsForDevice(symbols_.name(thread.label[at_begin]));
    Charge(was_waiting ? IdleReason::kAfterSync : IdleReason::kLaunch, late, late_in_steps);
    host_places_[HostPlace(thread, begin, late_until)] += late;
  }

  // The innermost event that covers at least half of a time. 0 if there is none but a step.
  StringId HostPlace(const Track& thread, int64_t begin, int64_t end) const {
    uint32_t event = thread.EventAt(begin + (end - begin) / 2);
    for (int depth = 0; event != kNoEvent && depth < kMaxDepth; event = thread.parent.GetOr(event, kNoEvent), ++depth) {
      if (std::min(end, thread.end(event)) - std::max(begin, thread.start[event]) < (end - begin) / 2) continue;
      const Label& label = symbols_.label(thread.label[event]);
      return label.kind == Kind::kStep ? 0 : label.name;
    }
    return 0;
  }

  void ListHostPlaces() {
    for (const auto& [name, time] : host_places_) {
      if (name != 0 && time > 0) result_.host_was_in.push_back({std::string(symbols_.text(name)), time});
    }
    std::ranges::sort(result_.host_was_in, {},
                      [](const NamedTime& place) { return std::pair(-place.time, std::string_view(place.name)); });
    result_.host_was_in.resize(std::min(result_.host_was_in.size(), kHostPlacesKept));
  }

  void DescribeLaunches() {
    Column<int64_t> values;
    ForEachWork([&](const Track& stream, uint32_t i) {
      if (const EventRef launch = stream.launch.GetOr(i)) {
        values.Add(std::max<int64_t>(0, stream.start[i] - process_.tracks[launch.track].end(launch.index)));
      }
    });
    result_.launch_delay = Describe(values);
    values.Resize(0);
    ForEachWork([&](const Track& stream, uint32_t i) {
      if (IsKernel(symbols_.label(stream.label[i]).kind)) values.Add(stream.duration[i]);
    });
    result_.kernel_time = Describe(values);
  }

  const Symbols& symbols_;
  const Process& process_;
  const IntervalSet& step_time_;
  DeviceTime& result_;
  absl::flat_hash_map<StringId, int64_t> host_places_;
};

}  // namespace

std::string_view IdleReasonName(IdleReason reason) { return kReasonWords[static_cast<size_t>(reason)].first; }
std::string_view IdleReasonPhrase(IdleReason reason) { return kReasonWords[static_cast<size_t>(reason)].second; }

std::string DeviceTime::Name() const { return absl::StrCat(device.name == "TPU" ? "TPU " : "GPU ", id); }

std::vector<DeviceTime> MeasureDevices(const Symbols& symbols, const Process& process, const IntervalSet& step_time) {
  std::vector<DeviceTime> devices;
  for (const auto& [id, device] : process.devices) {
    DeviceTime measured = {.id = id, .device = device};
    DeviceMeter(symbols, process, step_time, measured).Measure();
    if (measured.span > 0) devices.push_back(std::move(measured));
  }
  return devices;
}

}  // namespace fleetprof::trace
