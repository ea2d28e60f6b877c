// The session state machine. Each session has a thread that takes it through its life:
//
//   Start ─► starting ─► recording ─► stopped ─► gone
//             │   ▲      Stop, duration,         Release, expiry,
//             ▼   │      steps, time limit       a forced Start
//             held: until Schedule. Stop, or the end of the hold, forgets it
//
// Callers only ask that thread for changes and wait for them, so a client that vanishes leaves nothing half done.
//
// One session at most records. Beside it a few may cut their windows from the flight recorder: those of clients, and
// the snapshots of triggers. controller_ring.cc has what concerns the flight recorder.
#ifndef FLEETPROF_AGENT_SESSION_CONTROLLER_H_
#define FLEETPROF_AGENT_SESSION_CONTROLLER_H_

#include <atomic>
#include <condition_variable>
#include <deque>
#include <future>
#include <initializer_list>
#include <memory>
#include <mutex>
#include <string>
#include <utility>
#include <vector>

#include "agent/session/capture.h"
#include "agent/session/control.h"
#include "agent/session/core.h"
#include "agent/session/triggers.h"

namespace fleetprof::agent {

class Controller : public Control {
 public:
  explicit Controller(Core& core);
  // Discards the sessions. No call may be in progress.
  ~Controller() override;

  const local::Settings& settings() const override { return core_.settings; }
  trace::Identity Identity() const override { return core_.Identity(); }
  AgentStatus Status() override;
  absl::StatusOr<SessionInfo> Start(SessionOptions options) override;
  absl::StatusOr<SessionInfo> Schedule(std::string_view id, int64_t start_unix_ns, std::string memo) override;
  absl::StatusOr<SessionInfo> WaitForStop(std::string_view id, int64_t wait_ns) override;
  absl::StatusOr<trace::CaptureReport> Stop(std::string_view id) override;
  absl::StatusOr<std::shared_ptr<const ExportPlan>> Collect(std::string_view id, const ExportOptions& options) override;
  absl::StatusOr<trace::Digest> Summarize(std::string_view id) override;
  absl::Status Release(std::string_view id) override;
  absl::Status Configure(const Configuration& change) override;
  TriggerNews Watch(std::optional<uint64_t> cursor, int64_t wait_ns) override;

  // fleetprof_trigger, for the application's threads. It takes no lock.
  void Trigger(std::string_view reason) {
    if (triggers_.calls().Post(reason)) core_.recorder.WakeRing();
  }

  // For the process's own settings, which no limit binds.
  absl::Status SetFlightRecorder(const RingOptions& options, std::chrono::nanoseconds source_wait);

  // Null while it is off.
  std::shared_ptr<FlightRecorder> flight_recorder() const;

 private:
  using Lock = std::unique_lock<std::mutex>;
  using Words = std::initializer_list<std::string_view>;

  static constexpr std::chrono::seconds kLongestSourceWait{2};

  enum class Kind : uint8_t { kRecording, kCut, kSnapshot };

  struct Session {
    SessionInfo info;
    Kind kind = Kind::kRecording;
    bool begins_later = false;
    bool stop_wanted = false;
    bool is_gone = false;
    absl::Status failure;  // Why it stopped with no trace.
    int64_t keep_ns = 0;
    int64_t length_ns = 0;               // The longest that it may record.
    std::shared_ptr<const Trace> trace;  // Set while it is stopped, unless it failed or is gone.
    trace::CaptureReport report;

    bool is_stopped() const { return info.state == SessionState::kStopped; }
    int64_t StartFor(int64_t asked_unix_ns) const;
  };

  absl::StatusOr<SessionInfo> Start(SessionOptions options, Kind kind);
  bool KeepSnapshot(const trace::Trigger& trigger);
  absl::Status ReplaceRing(const RingOptions& options, std::chrono::nanoseconds source_wait);  // Needs start_mutex_.
  absl::StatusOr<std::shared_ptr<const Trace>> StoppedTrace(std::string_view id);
  absl::StatusOr<std::shared_ptr<const Trace>> PredecessorsTrace(std::string_view id);

  // These need mutex_.
  absl::StatusOr<std::shared_ptr<Session>> Find(std::string_view id) const;
  std::shared_ptr<Session> Current() const;
  // The session that must go for a new one, or null.
  absl::StatusOr<std::shared_ptr<Session>> InTheWayOf(Kind kind, bool force) const;
  absl::Status CheckBudget(const SessionOptions& options) const;
  absl::StatusOr<SessionInfo> AwaitStart(const std::shared_ptr<Session>& session, Lock& lock);
  // These need mutex_ too, and never fail for want of memory.
  void MarkStopped(Session& session);
  std::shared_ptr<const Trace> Forget(Session& session, Words fate, bool was_collected = false);
  void AddFate(const std::string& id, Words fate);

  // The session's thread.
  void Live(const std::shared_ptr<Session>& session, std::shared_ptr<Capture> capture);
  absl::Status Begin(Session& session, Capture& capture);
  absl::Status Hold(Session& session, int64_t hold_ns, Lock& lock);
  void RecordUntilStop(Session& session, Capture& capture);
  void CutFromRing(Session& session, Capture& capture);
  void Finish(Session& session, std::shared_ptr<const Trace> trace);
  void Keep(const std::shared_ptr<Session>& session);

  Core& core_;
  std::mutex start_mutex_;    // Held through the part of Start that reads files, which mutex_ must not be.
  std::mutex loading_mutex_;  // Held while a predecessor's ring is read.
  mutable std::mutex mutex_;
  std::condition_variable changed_;
  std::vector<std::shared_ptr<Session>> sessions_;  // The oldest first.
  RingOptions ring_options_;                        // As they were asked for. Under start_mutex_.
  std::atomic<double> overhead_limit_;
  Triggers triggers_;
  std::shared_ptr<FlightRecorder> flight_;
  std::deque<std::pair<std::string, std::string>> fates_;  // What became of the last few, by id.
  std::vector<std::weak_ptr<const Trace>> traces_;         // Downloads keep them alive past their sessions.
  std::vector<std::future<void>> threads_;
};

}  // namespace fleetprof::agent

#endif  // FLEETPROF_AGENT_SESSION_CONTROLLER_H_
