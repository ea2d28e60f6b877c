// What every writer needs in order to draw a trace: one clock, ids that do not clash, lanes and arrows.
#ifndef FLEETPROF_TRACE_CONVERT_LAYOUT_H_
#define FLEETPROF_TRACE_CONVERT_LAYOUT_H_

#include <cstdint>
#include <functional>
#include <span>
#include <string>
#include <vector>

#include "absl/container/flat_hash_set.h"
#include "trace/convert/output_file.h"
#include "trace/model/timeline.h"
#include "trace/model/trace.h"

namespace fleetprof::trace {

// One writer's task.
struct Export {
  // To be called after each event. False once writing has failed.
  bool Advance() {
    if (++events_written % 65536 == 0 && progress) progress(events_written);
    return file.Drain();
  }

  const Trace& trace;
  const Timeline& timeline;
  OutputFile& file;
  std::function<void(uint64_t events_written)> progress;
  std::vector<std::string> warnings;  // What the format could not hold.
  uint64_t events_written = 0;
};

// Hands out ids that fit in 31 bits, as viewers need. Whoever asks first keeps their own.
class IdPool {
 public:
  int64_t Take(int64_t wish);

 private:
  absl::flat_hash_set<int64_t> taken_;
  int64_t next_ = 1'000'000'000;  // Above any real pid.
};

// Viewers drop or misdraw events that partly overlap, so each goes to a lane where it nests. Lane 0 takes most. The
// result may be shorter than the track.
Column<uint32_t> AssignLanes(const Track& track);

// A process's flows, and then an arrow from each launch to its work.
class Arrows {
 public:
  explicit Arrows(const Process& process);

  const std::vector<Flow>& all() const { return all_; }
  bool IsLaunch(size_t arrow) const { return arrow >= flows_; }

  // Indexes into all().
  std::span<const size_t> From(EventRef event) const { return Find(by_source_, event, &Flow::from); }
  std::span<const size_t> To(EventRef event) const { return Find(by_target_, event, &Flow::to); }

 private:
  std::span<const size_t> Find(const std::vector<size_t>& order, EventRef event, EventRef Flow::* end) const;

  std::vector<Flow> all_;
  size_t flows_;
  std::vector<size_t> by_source_;
  std::vector<size_t> by_target_;
};

// The arguments of one event at a time.
class EventArgs {
 public:
  explicit EventArgs(const Symbols& symbols) : symbols_(symbols) {}

  void Load(const Track& track, uint32_t index);
  const std::vector<Arg>& all() const { return args_; }
  const Arg* Find(std::string_view key) const;

 private:
  const Symbols& symbols_;
  std::vector<Arg> args_;
};

// "rank 3 (python train.py)", and "rank 3: GPU 0 (NVIDIA H100)".
std::string ProcessTitle(const Process& process);
std::string DeviceTitle(const Process& process, int64_t device);

}  // namespace fleetprof::trace

#endif  // FLEETPROF_TRACE_CONVERT_LAYOUT_H_
