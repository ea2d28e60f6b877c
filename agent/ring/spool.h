// Keeps the chunks of a window that never wraps in a file, so that they outlive the process.
//
//   Spool spool(recorder, window);
//   while (!window.has_events()) spool.Wait(std::nullopt);
//   spool.Settle(file.get());
//   while (spool.Wait(limit), running) spool.Tend(description);
//
// The file grows ahead of the writers, which write straight into it. One that finds no chunk there takes an ordinary
// one, as the first always does. The spool keeps a copy of that up to date, and puts the copy in its place once it can
// no longer change. So a file with no free chunk may lack events, and any other has all but the last moment's.
//
// A recorder has at most one in its life. Only Wake is thread-safe.
#ifndef FLEETPROF_AGENT_RING_SPOOL_H_
#define FLEETPROF_AGENT_RING_SPOOL_H_

#include <chrono>
#include <map>
#include <memory>
#include <optional>
#include <string_view>

#include "agent/recorder/recorder.h"
#include "agent/ring/ring_file.h"

namespace fleetprof::agent {

class Spool {
 public:
  Spool(Recorder& recorder, const Window& window);
  Spool(const Spool&) = delete;
  Spool& operator=(const Spool&) = delete;

  // Returns when the file is short of room, after Wake, or at the limit if there is one.
  void Wait(std::optional<std::chrono::milliseconds> limit);
  void Wake() { recorder_.spool_alarm_.Ring(); }

  // The file has its header and no chunks. With none, the writers are no longer to wake it.
  void Settle(RingFile* file);

  // Call it only while the window is open.
  void Tend(std::string_view description);

 private:
  void Grow();
  bool KeepCopy(ChunkId id);
  Recorder::Slot& slot() const { return recorder_.slots_[slot_]; }
  ChunkPool::Holders holder() const { return 1U << slot_; }

  Recorder& recorder_;
  const size_t slot_;
  RingFile* file_ = nullptr;
  size_t chunks_ = 0;                  // In the file.
  std::map<ChunkId, ChunkId> copies_;  // By their originals.
};

}  // namespace fleetprof::agent

#endif  // FLEETPROF_AGENT_RING_SPOOL_H_
