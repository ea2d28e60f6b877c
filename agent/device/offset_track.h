// Ties a device's clock to the host's when both count nanoseconds, from readings of which some are loose.
//
//   track.Add(device_ns, host_ns);      // the device's clock showed device_ns at host_ns, or later
//   const uint64_t on_host = track.Settled(kDrift).At(device_ns);
//
// No reading can put the device's time too late, so the latest among neighbours is the best, and work is never seen to
// begin before its launch.
#ifndef FLEETPROF_AGENT_DEVICE_OFFSET_TRACK_H_
#define FLEETPROF_AGENT_DEVICE_OFFSET_TRACK_H_

#include <cstdint>
#include <vector>

namespace fleetprof::agent {

// Its memory is bounded. Not thread-safe.
class OffsetTrack {
 public:
  // In any order, though one that is far behind the newest is left out.
  void Add(uint64_t device_ns, uint64_t host_ns);

  // A copy in which each loose reading is tightened by its neighbours, given how fast the clocks can part.
  OffsetTrack Settled(double max_drift) const;

  // Interpolates between readings. Beyond them the clocks are taken to run alike. 0 if there is no reading.
  uint64_t At(uint64_t device_ns) const;

 private:
  struct Reading {
    uint64_t device_ns;
    int64_t offset;
  };

  uint64_t period_ns_ = 20'000'000;  // One reading is kept in each. It doubles as they grow many.
  std::vector<Reading> readings_;
};

}  // namespace fleetprof::agent

#endif  // FLEETPROF_AGENT_DEVICE_OFFSET_TRACK_H_
