#include "agent/device/offset_track.h"

#include <algorithm>
#include <utility>

namespace fleetprof::agent {
namespace {

constexpr size_t kMaxReadings = 4096;

}  // namespace

void OffsetTrack::Add(uint64_t device_ns, uint64_t host_ns) {
  const Reading reading{device_ns, static_cast<int64_t>(host_ns - device_ns)};
  if (!readings_.empty() && device_ns / period_ns_ <= readings_.back().device_ns / period_ns_) {
    Reading& last = readings_.back();
    if (device_ns / period_ns_ == last.device_ns / period_ns_ && reading.offset > last.offset) last = reading;
    return;
  }
  readings_.push_back(reading);
  if (readings_.size() < kMaxReadings) return;
  period_ns_ *= 2;
  for (const Reading& old : std::exchange(readings_, {})) Add(old.device_ns, old.device_ns + old.offset);
}

OffsetTrack OffsetTrack::Settled(double max_drift) const {
  OffsetTrack settled = *this;
  const auto tighten = [&](Reading& reading, const Reading& neighbour) {
    const auto [from, to] = std::minmax(reading.device_ns, neighbour.device_ns);
    const auto drift = static_cast<int64_t>(static_cast<double>(to - from) * max_drift);
    reading.offset = std::max(reading.offset, neighbour.offset - drift);
  };
  std::vector<Reading>& readings = settled.readings_;
  for (size_t i = 1; i < readings.size(); ++i) tighten(readings[i], readings[i - 1]);
  for (size_t i = readings.size(); i > 1; --i) tighten(readings[i - 2], readings[i - 1]);
  return settled;
}

uint64_t OffsetTrack::At(uint64_t device_ns) const {
  if (readings_.empty()) return 0;
  const auto next = std::ranges::upper_bound(readings_, device_ns, {}, &Reading::device_ns);
  if (next == readings_.begin()) return device_ns + next->offset;
  const Reading& before = next[-1];
  if (next == readings_.end()) return device_ns + before.offset;
  const double share =
      static_cast<double>(device_ns - before.device_ns) / static_cast<double>(next->device_ns - before.device_ns);
  return device_ns + before.offset + static_cast<int64_t>(share * static_cast<double>(next->offset - before.offset));
}

}  // namespace fleetprof::agent
