// Turns events, in any order, into a Process.
//
//   ProcessBuilder builder(&trace.symbols);
//   const uint32_t main = builder.AddTrack({.id = 7, .name = "main"});
//   builder.Add(main, {.start = 1000, .duration = 250, .label = label});
//   absl::StatusOr<Process> process = std::move(builder).Finish();
#ifndef FLEETPROF_TRACE_MODEL_PROCESS_BUILDER_H_
#define FLEETPROF_TRACE_MODEL_PROCESS_BUILDER_H_

#include <cstdint>
#include <vector>

#include "absl/status/statusor.h"
#include "trace/model/trace.h"

namespace fleetprof::trace {

// No start may be farther from 0, and no duration longer: 126 years, which admits Unix time.
inline constexpr int64_t kMaxTime = 4'000'000'000'000'000'000;

struct Event {
  int64_t start = 0;
  int64_t duration = 0;  // Not negative.
  LabelId label = 0;
  uint64_t id = 0;  // See Track::id_of.
  ArgsId args = 0;
};

// One end of an arrow. Finish binds it to an event, and joins the ends that have the same key.
struct FlowEnd {
  enum Role : uint8_t { kSource, kThrough, kTarget };
  enum Binding : uint8_t {
    kEnclosing,  // The innermost event at `time`.
    kNext,       // The first event from `time` on.
    kExact,      // The event that has this start and duration.
  };
  uint64_t key = 0;
  int64_t time = 0;
  int64_t duration = 0;
  uint32_t track = 0;
  Role role = kSource;
  Binding binding = kEnclosing;
};

class ProcessBuilder {
 public:
  explicit ProcessBuilder(const Symbols* symbols) : symbols_(symbols) {}

  // For all but the events.
  Process& process() { return process_; }

  uint32_t AddTrack(TrackInfo info);
  void Add(uint32_t track, const Event& event) { Append(process_.tracks[track], event); }
  void AddFlowEnd(const FlowEnd& end) { flow_ends_.push_back(end); }

  // For readers that learn late to which process a track belongs.
  static void Append(Track& track, const Event& event) {
    const size_t index = track.size();
    track.start.Add(event.start);
    track.duration.Add(event.duration);
    track.label.Add(event.label);
    if (event.id != 0) track.id_of.Resize(index), track.id_of.Add(event.id);
    if (event.args != 0) track.args.Resize(index), track.args.Add(event.args);
  }

  // Sorts and nests the events, links device work to its launches, and drops empty tracks.
  absl::StatusOr<Process> Finish() &&;

 private:
  absl::Status Measure();
  void LinkLaunches();
  void JoinFlows();

  const Symbols* symbols_;
  Process process_;
  std::vector<FlowEnd> flow_ends_;
};

}  // namespace fleetprof::trace

#endif  // FLEETPROF_TRACE_MODEL_PROCESS_BUILDER_H_
