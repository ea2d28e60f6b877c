// Reads the clocks of a fleet before and after a window, and gives each process its correction.
//
//   co_await clock.ReadBefore(process);      // each of them
//   clock.Agree();
//   ...record...
//   const std::optional<ClockFit> fit = co_await clock.Correct(process, report);
//
// Processes behind one port run on one kernel. So if a few pings show nothing else, they share one clock: it is read
// through the port's owner, which is nearest, and their traces get no error relative to each other.
#ifndef FLEETPROF_CLIENT_FLEET_CLOCK_H_
#define FLEETPROF_CLIENT_FLEET_CLOCK_H_

#include <deque>
#include <map>
#include <optional>
#include <stop_token>
#include <string>

#include "client/async/turns.h"
#include "client/clock.h"
#include "client/processes.h"

namespace fleetprof::client {

// Processes are told apart by their addresses in memory, and must outlive it.
class FleetClock {
 public:
  FleetClock(Loop& loop, size_t processes, std::stop_token cancel);

  // Goes by an agent's clock from now on, in place of this machine's. Changes nothing if that cannot be read.
  Task<absl::Status> Follow(const Process& timekeeper);

  // Whose clock the offsets lead to.
  const std::string& reference() const { return reference_; }

  // Between the loop's time and the reference's.
  absl::Time ToReference(absl::Time time) const { return time - absl::Nanoseconds(keeper_reading_.offset_ns); }
  absl::Time FromReference(absl::Time time) const { return time + absl::Nanoseconds(keeper_reading_.offset_ns); }

  Task<absl::Status> ReadBefore(const Process& process, std::stop_token give_up);

  // Settles on the offset that most of the readings so far allow. Until then that is 0.
  void Agree();

  // The reading that goes for a process.
  std::optional<ClockReading> Before(const Process& process) const;

  // In place of ReadBefore, takes the reading that an earlier client left.
  void Recall(const Process& process, const Memo& memo);

  // Reads the clock again, unless `hurry` or that was just done. Empty if there is no reading at all.
  Task<std::optional<ClockFit>> Correct(const Process& process, const trace::CaptureReport& report, bool hurry = false);

  // The longest of the best round trips.
  absl::Duration slowest_path() const { return slowest_path_; }

 private:
  struct Clock {
    Clock(Loop& loop, AgentClient nearest) : agent(std::move(nearest)), reader(loop, 1) {}

    AgentClient agent;
    Turns reader;
    std::string reference;
    bool is_ours = false;  // The very clock that the loop has.
    bool settled = false;  // `before` already has the offset that was agreed.
    std::optional<ClockReading> before;
    std::optional<ClockReading> after;
  };

  Clock& NewClock(AgentClient agent);
  Clock& PortClock(const Process& process);
  Task<absl::StatusOr<ClockReading>> Read(AgentClient agent, int pings, std::stop_token give_up);
  Task<absl::Status> ReadTimekeeper();

  Loop& loop_;
  const std::stop_token cancel_;
  const int pings_;
  Turns pingers_;
  std::string reference_;
  int64_t common_offset_ = 0;
  absl::Duration slowest_path_;

  std::deque<Clock> clocks_;
  std::map<const void*, Clock*> of_port_;
  std::map<const Process*, Clock*> of_process_;

  std::optional<AgentClient> keeper_;
  Turns keeper_reader_;
  ClockReading keeper_reading_;
  bool keeper_lost_ = false;
};

}  // namespace fleetprof::client

#endif  // FLEETPROF_CLIENT_FLEET_CLOCK_H_
