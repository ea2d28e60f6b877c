#include "agent/device/clock_track.h"

#include <algorithm>
#include <limits>

namespace fleetprof::agent {
namespace {

constexpr int64_t kSecond = 1'000'000'000;
constexpr size_t kMaxReadings = 4096;

// A kernel may begin long before its tracer is sampled, but not this long.
constexpr double kFarthestNs = 600e9;

}  // namespace

ClockTrack::Reading ClockTrack::Read(const Clock& clock, absl::FunctionRef<uint64_t()> read_vendor) {
  // The thread may be interrupted between two readings, so the tightest of several tries counts.
  Reading best{};
  uint64_t tightest = std::numeric_limits<uint64_t>::max();
  for (int attempt = 0; attempt < 5; ++attempt) {
    const uint64_t before = clock.Ticks();
    const uint64_t vendor = read_vendor();
    const uint64_t gap = clock.Ticks() - before;
    if (gap >= tightest) continue;
    tightest = gap;
    best = {vendor, before + gap / 2};
  }
  return best;
}

void ClockTrack::Add(Reading reading, int64_t monotonic_ns) {
  if (reading.vendor == 0) return;
  if (readings_.size() >= 2 && last_ns_ - kept_ns_ < kSecond) {
    readings_.pop_back();
  } else {
    kept_ns_ = last_ns_;
  }
  // The vendor's clock was set back. What it showed before cannot be told from what it shows now.
  while (!readings_.empty() && (readings_.back().vendor >= reading.vendor || readings_.back().ticks >= reading.ticks)) {
    readings_.pop_back();
  }
  if (readings_.size() == kMaxReadings) {
    // The older half is thinned, so recent times stay exact.
    for (size_t kept = 1; kept < kMaxReadings / 4; ++kept) readings_[kept] = readings_[2 * kept];
    readings_.erase(readings_.begin() + kMaxReadings / 4, readings_.begin() + kMaxReadings / 2);
  }
  readings_.push_back(reading);
  last_ns_ = monotonic_ns;
}

ClockMap::ClockMap(const ClockTrack& track, uint64_t origin_ticks, const TickScale& scale) {
  for (const auto& [vendor, ticks] : track.readings()) {
    points_.push_back(
        {vendor, ticks >= origin_ticks ? scale.Length(ticks - origin_ticks) : -scale.Length(origin_ticks - ticks)});
  }
}

bool ClockMap::Seek(uint64_t vendor) {
  if (points_.size() < 2) return false;
  const auto next = std::ranges::upper_bound(points_.begin() + 1, points_.end() - 1, vendor, {}, &Point::vendor);
  base_ = next[-1];
  rate_ = static_cast<double>(next->ns - base_.ns) / static_cast<double>(next->vendor - base_.vendor);
  const auto margin = static_cast<uint64_t>(std::min(kFarthestNs / std::max(rate_, 1e-3), 1e18));
  from_ = base_.vendor - (next - 1 == points_.begin() ? std::min(margin, base_.vendor - 1) : 0);
  until_ = next->vendor + (next + 1 == points_.end() ? std::min(margin, ~next->vendor) : 0);
  return vendor >= from_ && vendor < until_;
}

}  // namespace fleetprof::agent
