// Records any number of processes over one window, and saves their traces as one run on one clock.
//
//   std::vector<Process> processes = FindProcesses(*ParseTargets({"gpu-7:9012"}), absl::Seconds(30));
//   absl::StatusOr<trace::RunFolder> run = trace::RunFolder::Create("logs");
//   for (const Result& result : Capture(processes, {.session = {.duration = absl::Seconds(2)}}, *run)) {
//     if (!result.error.ok()) std::cerr << result.process.name << ": " << result.error.message() << "\n";
//   }
//
// Each process goes its own way through these stages, and waits for the others only at the marks:
//
//   prepare, read its clock ─┤ agree on an instant ├─ record ─ read its clock ─ (summarise ─┤ compare ├─) save
//
// StartAll, StopAll and CollectAll are the same in steps, for callers that come and go in between. Each needs processes
// that were found since the previous step, because it goes by the sessions in their status.
//
// One process's failure never spoils another's result. An agent is told to free its trace only once that is on the
// disk, so after any failure here CollectAll can be tried again. Several captures may run at once, on different
// threads.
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
#include "trace/clock_correction.h"
#include "trace/report.h"
#include "trace/run_store.h"

namespace fleetprof::client {

// How far one process got.
struct Result {
  Process process;
  absl::Status error;
  std::optional<SessionInfo> session;           // Once started. Never for XProf's servers.
  std::optional<trace::CaptureReport> report;   // Once stopped. Never for XProf's servers.
  std::optional<trace::ClockCorrection> clock;  // Once stopped, unless its clock could not be read.
  std::optional<trace::TargetRecord> record;    // Once the run has a record of it.
  std::vector<std::string> warnings;            // Those that the report cannot know of.
  bool collectable = false;                     // It failed, but the agent should still have the trace.
};

enum class Stage : uint8_t { kPreparing, kRecording, kStopped, kSaving, kDone };

struct SaveOptions {
  uint64_t max_part_bytes = 0;    // If 0, just under 2 GiB.
  bool always_compress = false;   // Otherwise only traces from other machines are compressed on the way.
  uint64_t bytes_per_second = 0;  // If not 0, what all downloads together may take of the network.

  // Saves a summary of each process, and the traces only of the outliers and of a typical peer. The other traces are
  // discarded.
  bool summary_only = false;
  size_t max_outliers = 8;

  Pace pace;
  bool release = true;  // Otherwise the agents keep the traces that were saved, until the caller releases them.

  // A request through it ends the work. What is not yet saved fails as CANCELLED. Capture then discards those sessions,
  // and CollectAll leaves them with their agents.
  std::stop_token cancel;

  // Gets the bytes written so far for all processes. Called from many threads.
  std::function<void(uint64_t)> on_progress;

  // Told of each stage that a process enters, and in kSaving of the bytes of its trace so far. `index` is its place
  // among the processes given. kDone comes once for each, with its outcome. Called from many threads, but for one
  // process at a time. It holds up the capture until it returns.
  std::function<void(size_t index, Stage stage, uint64_t bytes, const Result& result)> on_stage;
};

struct CaptureOptions {
  // It must have a duration. With steps, that is the longest wait for them.
  SessionOptions session;
  SaveOptions save;
  // A request through it ends the recording early. What was recorded is still saved.
  std::stop_token finish_now;
  // Gets the number of processes that are about to record, if any are, once the instant is agreed.
  std::function<void(size_t)> on_recording;

  // Clients that share a run give the same time, and get the same time axis. Without it, as soon as all are ready.
  std::optional<absl::Time> start_at;
  Shard shard;                        // Noted in each record.
  std::optional<Process> timekeeper;  // The agent whose clock stands in for this machine's.
};

// Gives a result for each process, in their order, but for those that another shard has reached first. In the run:
//   - All traces count time from just before the agreed instant, by one clock.
//   - A process with no events, such as a launcher, gets a record and no trace, unless none has events.
//   - A process that failed gets a record that says why. But if all failed, the run is removed if it is empty, unless
//     there are other shards.
//
// With steps, a launcher would never finish. So once a process has its steps, the others of the same target get as
// long again as that took, and at least kLeastWaitForSteps.
std::vector<Result> Capture(const std::vector<Process>& processes, const CaptureOptions& options,
                            const trace::RunFolder& run);

inline constexpr absl::Duration kLeastWaitForSteps = absl::Seconds(2);

// Traces count time from this long before the agreed instant, since a corrected start may fall a little short of it.
inline constexpr absl::Duration kEpochMargin = absl::Milliseconds(10);

// Each is recording when this returns. They begin one by one, and their traces still get one time axis.
std::vector<Result> StartAll(const std::vector<Process>& processes, const SessionOptions& options,
                             const Pace& pace = {});

// These two leave out the processes that have no session, unless no process of their target has one. CollectAll saves
// as Capture does, and refuses a session that is still running, which may be somebody else's. A session that is among
// `saved`, the records that the run already has, is only released.
std::vector<Result> StopAll(const std::vector<Process>& processes, const Pace& pace = {});
std::vector<Result> CollectAll(const std::vector<Process>& processes, const SaveOptions& options,
                               const trace::RunFolder& run, const std::vector<trace::TargetRecord>& saved = {});

// The name of the run that a Capture left unfinished, if the processes' stopped sessions all belong to it. Else empty.
std::string UnfinishedRun(const std::vector<Process>& processes);

}  // namespace fleetprof::client

#endif  // FLEETPROF_CLIENT_CAPTURE_H_
