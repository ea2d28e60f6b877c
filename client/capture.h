// Records any number of processes at once, and saves their traces as one run.
//
//   std::vector<Process> processes = FindProcesses(*ParseTargets({"gpu-7:9012"}), absl::Seconds(30));
//   absl::StatusOr<trace::RunFolder> run = trace::RunFolder::Create("logs");
//   for (const Result& result : Capture(processes, {.session = {.duration = absl::Seconds(2)}}, *run)) {
//     if (!result.error.ok()) std::cerr << result.process.name << ": " << result.error.message() << "\n";
//   }
//
// StartAll, StopAll and CollectAll are its steps, for callers that come and go in between. Each needs processes that
// were found since the previous step, because it goes by the sessions in their status.
//
// One process's failure never spoils another's result. An agent is told to free its trace only once that is on the
// disk, so after any failure here CollectAll can be tried again.
#ifndef FLEETPROF_CLIENT_CAPTURE_H_
#define FLEETPROF_CLIENT_CAPTURE_H_

#include <cstdint>
#include <functional>
#include <optional>
#include <stop_token>
#include <string>
#include <vector>

#include "absl/status/status.h"
#include "client/agent_client.h"
#include "client/processes.h"
#include "trace/report.h"
#include "trace/run_store.h"

namespace fleetprof::client {

// How far one process got.
struct Result {
  Process process;
  absl::Status error;
  std::optional<SessionInfo> session;          // Once started. Never for XProf's servers.
  std::optional<trace::CaptureReport> report;  // Once stopped. Never for XProf's servers.
  std::optional<trace::TargetRecord> record;   // Once the run has a record of it.
  std::vector<std::string> warnings;           // Those that the report cannot know of.
  bool collectable = false;                    // It failed, but the agent should still have the trace.
};

struct SaveOptions {
  uint64_t max_part_bytes = 0;   // If 0, just under 2 GiB.
  bool always_compress = false;  // Otherwise only traces from other machines are compressed on the way.
  // Gets the bytes written so far for all processes. Called from many threads.
  std::function<void(uint64_t)> on_progress;
};

struct CaptureOptions {
  // It must have a duration. With steps, that is the longest wait for them.
  SessionOptions session;
  SaveOptions save;
  // A request through it ends the recording early. What was recorded is still saved.
  std::stop_token finish_now;
  // Gets the number of processes that are recording, if any are, when all have been started.
  std::function<void(size_t)> on_recording;
};

// Gives a result for each process, in their order. In the run:
//   - All agents' traces count time from the earliest start.
//   - A process with no events, such as a launcher, gets a record and no trace, unless none has events.
//   - A process that failed gets a record that says why. But if all failed, the run is removed if it is empty.
//
// With steps, a launcher would never finish. So once a process has its steps, the others of the same target get as
// long again as that took, and at least kLeastWaitForSteps.
std::vector<Result> Capture(const std::vector<Process>& processes, const CaptureOptions& options,
                            const trace::RunFolder& run);

inline constexpr absl::Duration kLeastWaitForSteps = absl::Seconds(2);

std::vector<Result> StartAll(const std::vector<Process>& processes, const SessionOptions& options);

// These two leave out the processes that have no session, unless no process of their target has one. CollectAll saves
// as Capture does, and refuses a session that is still running, which may be somebody else's.
std::vector<Result> StopAll(const std::vector<Process>& processes);
std::vector<Result> CollectAll(const std::vector<Process>& processes, const SaveOptions& options,
                               const trace::RunFolder& run);

}  // namespace fleetprof::client

#endif  // FLEETPROF_CLIENT_CAPTURE_H_
