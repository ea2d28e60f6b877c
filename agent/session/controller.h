// The session state machine. There is at most one session, and it has a thread that takes it through its life:
//
//   Start ─► starting ─► recording ─► stopped ─► gone
//             │   ▲      Stop, duration,         Release, expiry,
//             ▼   │      steps, time limit       a forced Start
//             held: until Schedule. Stop, or the end of the hold, forgets it
//
// Callers only ask that thread for changes and wait for them, so a client that vanishes leaves nothing half done.
#ifndef FLEETPROF_AGENT_SESSION_CONTROLLER_H_
#define FLEETPROF_AGENT_SESSION_CONTROLLER_H_

#include <condition_variable>
#include <deque>
#include <future>
#include <memory>
#include <mutex>
#include <string>
#include <utility>
#include <vector>

#include "agent/session/capture.h"
#include "agent/session/control.h"
#include "agent/session/core.h"

namespace fleetprof::agent {

class Controller : public Control {
 public:
  explicit Controller(Core& core) : core_(core) {}
  // Discards the session. No call may be in progress.
  ~Controller() override;

  const local::Settings& settings() const override { return core_.settings; }
  AgentStatus Status() override;
  absl::StatusOr<SessionInfo> Start(SessionOptions options) override;
  absl::StatusOr<SessionInfo> Schedule(std::string_view id, int64_t start_unix_ns, std::string memo) override;
  absl::StatusOr<SessionInfo> WaitForStop(std::string_view id, int64_t wait_ns) override;
  absl::StatusOr<trace::CaptureReport> Stop(std::string_view id) override;
  absl::StatusOr<std::shared_ptr<const ExportPlan>> Collect(std::string_view id, const ExportOptions& options) override;
  absl::StatusOr<trace::Digest> Summarize(std::string_view id) override;
  absl::Status Release(std::string_view id) override;
  absl::Status Configure(const RingOptions& options) override;

  // For the process's own settings, which no limit binds.
  absl::Status SetFlightRecorder(const RingOptions& options, std::chrono::nanoseconds source_wait);

  // Null while it is off.
  std::shared_ptr<FlightRecorder> flight_recorder() const;

 private:
  struct Session;
  using Lock = std::unique_lock<std::mutex>;

  absl::StatusOr<std::shared_ptr<const Trace>> StoppedTrace(std::string_view id) const;

  // These need mutex_.
  absl::StatusOr<std::shared_ptr<Session>> Find(std::string_view id) const;
  absl::Status CheckRoomFor(const SessionOptions& options) const;
  absl::Status CheckBudget(const SessionOptions& options) const;
  absl::StatusOr<SessionInfo> AwaitStart(const std::shared_ptr<Session>& session, Lock& lock);
  std::shared_ptr<const Trace> Forget(std::string fate);

  // The session's thread.
  void Live(const std::shared_ptr<Session>& session, Capture& capture);
  absl::Status Begin(Session& session, Capture& capture);
  absl::Status Hold(Session& session, int64_t hold_ns, Lock& lock);
  void RecordUntilStop(Session& session, Capture& capture);
  void CutFromRing(Session& session, Capture& capture);
  void Finish(Session& session, std::shared_ptr<const Trace> trace);
  void Keep(const std::shared_ptr<Session>& session);

  Core& core_;
  std::mutex start_mutex_;  // Held through the part of Start that reads files, which mutex_ must not be.
  mutable std::mutex mutex_;
  std::condition_variable changed_;
  std::shared_ptr<Session> current_;
  RingOptions ring_options_;  // As they were asked for. Under start_mutex_.
  std::shared_ptr<FlightRecorder> flight_;
  std::deque<std::pair<std::string, std::string>> fates_;  // What became of the last few, by id.
  std::vector<std::weak_ptr<const Trace>> traces_;         // Downloads keep them alive past their sessions.
  std::vector<std::future<void>> threads_;
};

}  // namespace fleetprof::agent

#endif  // FLEETPROF_AGENT_SESSION_CONTROLLER_H_
