// Encodes one track of the host's plane: a thread's events, and among them its calls to devices.
#ifndef FLEETPROF_AGENT_EXPORT_THREAD_WALK_H_
#define FLEETPROF_AGENT_EXPORT_THREAD_WALK_H_

#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "agent/device/activity.h"
#include "agent/export/placement.h"
#include "agent/export/plane_writer.h"
#include "agent/recorder/recording.h"

namespace fleetprof::agent {

// What all the tracks share.
struct HostFacts {
  struct Step {
    int64_t start;  // In nanoseconds since the recording's start.
    int64_t end;
  };

  const Recording& recording;
  TimeAxis axis;

  // PyTorch launches the backward pass from a thread of its own, and XProf puts work in a step only if its launch is
  // nested in the step or linked to it. So if one thread has all the steps, they are here, and other threads' launches
  // are linked to them by time.
  std::vector<Step> steps;
  int64_t step_thread = 0;
};

struct HostTrack {
  struct Calls {
    const Activity* activity;
    std::span<const Activity::Entry> entries;  // Not empty.
  };

  int64_t id = 0;
  std::string name;
  std::vector<const Segment*> segments;
  std::vector<Calls> calls;
};

// The host plane's Plane::FixedStats.
std::span<const std::string_view> HostStats();

void WalkThread(const HostFacts& facts, const HostTrack& track, LineSink& sink);

}  // namespace fleetprof::agent

#endif  // FLEETPROF_AGENT_EXPORT_THREAD_WALK_H_
