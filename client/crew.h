// What the tasks of one operation on many processes share: their loop, their results, and the limits on their calls.
#ifndef FLEETPROF_CLIENT_CREW_H_
#define FLEETPROF_CLIENT_CREW_H_

#include <map>
#include <stop_token>
#include <vector>

#include "client/async/loop.h"
#include "client/async/turns.h"
#include "client/calls.h"
#include "client/capture.h"
#include "client/fleet_clock.h"

namespace fleetprof::client {

// A process, and what is known of it so far.
struct Member : Result {
  size_t index = 0;       // Among the processes that the caller gave.
  bool left_out = false;  // Of the results.
};

class Crew {
 public:
  // Of the options, it goes by the pace, `cancel` and `on_stage`. They must outlive it.
  Crew(const std::vector<Process>& processes, const SaveOptions& options);

  Loop& loop() { return loop_; }
  FleetClock& clock() { return clock_; }
  std::vector<Member>& members() { return members_; }
  bool cancelled() const { return options_.cancel.stop_requested(); }

  Calls CallsTo(const Member& member) { return {loop_, *member.process.agent, options_.cancel}; }

  // The right to call an agent. A call that only waits needs no more than a turn at its port.
  struct Turn {
    Turns::Turn at_port;
    Turns::Turn in_fleet;
  };
  Task<Turn> TakeTurn(const Member& member);
  Task<Turns::Turn> TakeTurnAtPort(const Member& member);

  void Announce(const Member& member, Stage stage, uint64_t bytes = 0) const;

  // Stops a member's session, and notes its report or its failure. The arguments are those of AgentClient::Stop.
  Task<> Stop(Member& member, absl::Duration wait = absl::ZeroDuration(), std::stop_token finish_now = {});

  // Runs the loop to its end.
  std::vector<Result> Finish() &&;

 private:
  const SaveOptions& options_;
  Loop loop_;
  std::vector<Member> members_;
  FleetClock clock_;
  Turns calls_;
  std::map<const void*, Turns> ports_;
};

// Notes the failure of a process that has a session, and whether its trace should have survived.
void FailAfterStart(Result& result, const absl::Status& error);

}  // namespace fleetprof::client

#endif  // FLEETPROF_CLIENT_CREW_H_
