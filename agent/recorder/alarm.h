// Lets the application's threads wake one of the agent's, with no lock.
//
//   while (running) { alarm.Wait(limit); alarm.Reset(); Work(); }
#ifndef FLEETPROF_AGENT_RECORDER_ALARM_H_
#define FLEETPROF_AGENT_RECORDER_ALARM_H_

#include <atomic>
#include <chrono>
#include <optional>

namespace fleetprof::agent {

class Alarm {
 public:
  // Only the first call after a Reset enters the kernel. It leaves errno alone.
  void Ring();

  // Returns whether it has rung.
  bool Wait(std::optional<std::chrono::milliseconds> limit);
  void Reset() { has_rung_.store(0); }

 private:
  std::atomic<int> has_rung_ = 0;  // A futex.
};

}  // namespace fleetprof::agent

#endif  // FLEETPROF_AGENT_RECORDER_ALARM_H_
