// All that a source gathers between Attach and Detach, if it makes its own records: those, its clocks, its devices and
// its notes.
//
//   log.Open();
//   log.records().Append(record, name);
//   log.ReadClock(Now);                       // at attach, at each poll and at flush
//   log.Tie(device, device_ns, Now());        // for a device with a clock of its own
//   log.Flush(unfinished);
//   std::unique_ptr<DeviceDecoder> decoder = log.Decoder();
//   log.Close();
#ifndef FLEETPROF_AGENT_DEVICE_DEVICE_LOG_H_
#define FLEETPROF_AGENT_DEVICE_DEVICE_LOG_H_

#include <functional>
#include <map>
#include <memory>
#include <mutex>
#include <string>
#include <vector>

#include "agent/device/device_source.h"
#include "agent/device/offset_track.h"
#include "agent/device/record_cache.h"

namespace fleetprof::agent {

// Thread-safe. While it is closed, it ignores what it is told.
class DeviceLog {
 public:
  // Turns the times of work on a device, as they were cached, into nanoseconds on that device's clock.
  using ToNanoseconds = std::function<void(DeviceRecord& record, uint64_t hint)>;

  // `max_drift` bounds how fast a tied clock can gain or lose: 1e-4 is 100 parts in a million.
  DeviceLog(Recorder& recorder, SourceId source, double max_drift)
      : recorder_(recorder), max_drift_(max_drift), records_(recorder, source) {}

  void Open();
  void Close();
  void Flush(uint64_t unfinished);
  void AfterFork();

  RecordCache& records() { return records_; }

  // Reads the clock that calls are on, and the work of devices that are not tied.
  void ReadClock(absl::FunctionRef<uint64_t()> now);

  // See OffsetTrack.
  void Tie(uint16_t device, uint64_t device_ns, uint64_t ns);

  void Describe(uint16_t device, DeviceInfo info);

  // Repeats are left out. `work_is_missing` makes the count of dropped records unknown.
  void Note(std::string sentence, bool work_is_missing = false);
  std::vector<std::string> Notes() const;

  std::unique_ptr<DeviceDecoder> Decoder(ToNanoseconds to_nanoseconds = nullptr) const;

 private:
  struct Facts {
    bool is_open = false;
    ClockTrack clock;
    std::map<uint16_t, OffsetTrack> ties;
    std::map<uint16_t, DeviceInfo> devices;
    std::vector<std::string> notes;
    bool losses_are_known = true;
    uint64_t unfinished = 0;
  };

  Recorder& recorder_;
  const double max_drift_;
  RecordCache records_;
  mutable std::mutex mutex_;
  Facts facts_;
};

}  // namespace fleetprof::agent

#endif  // FLEETPROF_AGENT_DEVICE_DEVICE_LOG_H_
