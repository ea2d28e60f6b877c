// What a vendor's back end is to the device pipeline.
//
//   while tracing    the tracer fills buffers that the source gets from Recorder::Lend and gives to Recorder::TakeBack
//   at stop          Flush makes it return them all
//   after stop       a DeviceDecoder turns them into DeviceRecords, on the agent's thread
//
// The pipeline does the rest: clocks, order, correlation, names, counts and XPlane.
#ifndef FLEETPROF_AGENT_DEVICE_DEVICE_SOURCE_H_
#define FLEETPROF_AGENT_DEVICE_DEVICE_SOURCE_H_

#include <map>
#include <memory>
#include <span>
#include <string>
#include <vector>

#include "absl/functional/function_ref.h"
#include "agent/device/clock_track.h"
#include "agent/device/record.h"
#include "agent/sources/source.h"

namespace fleetprof::agent {

// Used by one thread, once, while the source is still attached. It may be used after the process's exit handlers.
class DeviceDecoder {
 public:
  virtual ~DeviceDecoder() = default;

  // Gives each record of a buffer to `take`. Returns false if the rest of the buffer could not be read. Overlapping
  // windows share buffers, so one may be decoded again, even at the same time.
  virtual bool Decode(std::span<char> buffer, absl::FunctionRef<void(const DeviceRecord&)> take) = 0;

  // Asked once for each kind and key. A kernel's name may be mangled.
  virtual std::string Name(WorkKind kind, uint64_t name_key) = 0;

  // The clocks that records may be on, the likeliest first. A record is on the first whose readings it is near.
  std::vector<ClockTrack> clocks;

  // By Work::device.
  std::map<uint16_t, DeviceInfo> devices;

  // False if the tracer may have missed work that nobody counted. Source::Notes says why.
  bool losses_are_known = true;

  // Work that was launched and had not ended by the last flush, and so has no record.
  uint64_t unfinished = 0;
};

class DeviceSource : public Source {
 public:
  DeviceSource* AsDevice() final { return this; }

  // Returns every buffer that is out, with all the work that was launched before this call, as far as that can be had
  // soon. Tracing goes on. It is called on the source's thread, only after an Attach that succeeded, and may block.
  virtual void Flush() = 0;

  // Null if it has never traced. Quick, on any thread.
  virtual std::unique_ptr<DeviceDecoder> Decoder() = 0;

  // The number of records in a buffer that the flight recorder will copy or discard. If they own any memory, this frees
  // it. On any thread.
  virtual uint64_t Disown(std::span<char> buffer) = 0;

  // The most memory that it takes beside the recorder's buffers, while it traces. It comes out of the budget.
  virtual uint64_t OwnBytes() const { return 0; }

  // Whether it has a tracer that only one tool in the process can have. Quick, on any thread.
  virtual bool HoldsTracer() const { return false; }
};

}  // namespace fleetprof::agent

#endif  // FLEETPROF_AGENT_DEVICE_DEVICE_SOURCE_H_
