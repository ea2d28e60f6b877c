// Ties a vendor's clock to the recorder's, through drift.
//
//   track.Add(ClockTrack::Read(recorder.clock(), VendorNow), MonotonicNanos());   // at attach, poll and flush
//   const std::optional<int64_t> ns = ClockMap(track, origin_ticks, scale).At(vendor_time);
#ifndef FLEETPROF_AGENT_DEVICE_CLOCK_TRACK_H_
#define FLEETPROF_AGENT_DEVICE_CLOCK_TRACK_H_

#include <cstdint>
#include <optional>
#include <vector>

#include "absl/functional/function_ref.h"
#include "agent/recorder/clock.h"

namespace fleetprof::agent {

// Readings of both clocks, in bounded memory. Not thread-safe.
class ClockTrack {
 public:
  struct Reading {
    uint64_t vendor;
    uint64_t ticks;
  };

  static Reading Read(const Clock& clock, absl::FunctionRef<uint64_t()> read_vendor);

  // Of readings that come within a second, only the last is kept. A vendor's time of 0 is no reading.
  void Add(Reading reading, int64_t monotonic_ns);

  // Both clocks increase from each to the next.
  const std::vector<Reading>& readings() const { return readings_; }

 private:
  std::vector<Reading> readings_;
  int64_t kept_ns_ = 0;  // When the last but one was taken.
  int64_t last_ns_ = 0;
};

// Interpolates between the readings, and so never reverses the order of two times. Not thread-safe.
class ClockMap {
 public:
  ClockMap(const ClockTrack& track, uint64_t origin_ticks, const TickScale& scale);

  // Nanoseconds since the origin. Empty for a time so far from every reading that it must be on another clock.
  std::optional<int64_t> At(uint64_t vendor) {
    if ((vendor < from_ || vendor >= until_) && !Seek(vendor)) [[unlikely]] {
      return std::nullopt;
    }
    const auto since = static_cast<double>(static_cast<int64_t>(vendor - base_.vendor));
    return base_.ns + static_cast<int64_t>(since * rate_ + (since < 0 ? -0.5 : 0.5));
  }

 private:
  struct Point {
    uint64_t vendor;
    int64_t ns;
  };

  bool Seek(uint64_t vendor);

  std::vector<Point> points_;

  // The stretch that the last time was in.
  uint64_t from_ = 0;
  uint64_t until_ = 0;
  Point base_{};
  double rate_ = 0;
};

}  // namespace fleetprof::agent

#endif  // FLEETPROF_AGENT_DEVICE_CLOCK_TRACK_H_
