// All that can be asked of an agent. The gRPC services and the C API are adapters over it.
//
//   absl::StatusOr<SessionInfo> session = control.Start({.owner = "alice@laptop"});
//   absl::StatusOr<trace::CaptureReport> report = control.Stop(session->id);
//   absl::StatusOr<std::shared_ptr<const ExportPlan>> bytes = control.Collect(session->id, {});
//   control.Release(session->id);
//
// proto/agent.proto documents each call's fields and errors. An empty id means the current session. Thread-safe.
//
// The calls are virtual because the service is a library of its own, which is loaded later and is not linked to the
// one that implements them.
#ifndef FLEETPROF_AGENT_SESSION_CONTROL_H_
#define FLEETPROF_AGENT_SESSION_CONTROL_H_

#include <cstdint>
#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "absl/status/statusor.h"
#include "agent/export/export.h"
#include "local/settings.h"
#include "trace/digest.h"
#include "trace/report.h"

namespace fleetprof::agent {

// What a session gets that is given none.
std::string NewSessionId();

struct SessionOptions {
  std::string id;
  std::string owner;
  std::vector<std::string> sources;
  uint64_t buffer_bytes = 0;
  int64_t duration_ns = 0;
  int64_t start_unix_ns = 0;
  uint32_t steps = 0;
  std::string step_scope;
  bool record_shapes = false;
  bool light = false;
  bool force = false;
  bool from_ring = false;
  int64_t hold_ns = 0;
  std::string memo;

  // The program's own session has no time limit, and its trace never expires.
  bool in_process = false;

  // If not 0, the trace expires sooner than the process's setting says.
  int64_t keep_ns = 0;

  // The default budget is divided by this, for a caller that will hold copies of the trace.
  uint32_t default_buffer_divisor = 1;
};

struct RingOptions {
  uint64_t bytes = 0;
  std::vector<std::string> sources;
  std::string step_scope;
  bool record_shapes = false;
  bool light = false;

  bool operator==(const RingOptions&) const = default;
};

// What is absent stays as it is.
struct Configuration {
  std::optional<RingOptions> ring;
  std::optional<std::vector<std::string>> rules;
  std::optional<int64_t> before_ns;
  std::optional<int64_t> after_ns;
  std::optional<int64_t> interval_ns;
  std::optional<double> overhead_limit;
};

struct RingStatus {
  uint64_t bytes = 0;
  std::vector<std::string> sources;
  int64_t began_unix_ns = 0;
  int64_t complete_since_unix_ns = 0;
  std::vector<std::string> notes;
  double overhead = 0;
  std::vector<std::string> shed;
};

struct TriggerStatus {
  local::TriggerSettings settings;
  uint64_t fired = 0;
  uint64_t suppressed = 0;
  uint64_t discarded = 0;
  uint32_t kept = 0;
};

struct TriggerNews {
  std::vector<trace::Trigger> triggers;
  uint64_t cursor = 0;
  TriggerStatus status;
};

enum class SessionState : uint8_t { kStarting, kRecording, kStopped, kHeld };

struct SessionInfo {
  std::string id;
  std::string owner;
  SessionState state = SessionState::kStarting;
  int64_t start_unix_ns = 0;
  int64_t deadline_unix_ns = 0;
  std::string memo;
};

struct SourceStatus {
  std::string name;
  bool available = false;
  std::string detail;
  bool is_default = false;
};

struct AgentStatus {
  trace::Identity identity;
  std::vector<SourceStatus> sources;
  std::optional<SessionInfo> session;
  std::optional<RingStatus> ring;
  TriggerStatus triggers;
  double overhead_limit = 0;
};

class Control {
 public:
  virtual ~Control() = default;

  virtual const local::Settings& settings() const = 0;
  virtual trace::Identity Identity() const = 0;
  virtual AgentStatus Status() = 0;

  // Returns once the session is recording or held, or at once if it is to begin later.
  virtual absl::StatusOr<SessionInfo> Start(SessionOptions options) = 0;

  virtual absl::StatusOr<SessionInfo> Schedule(std::string_view id, int64_t start_unix_ns, std::string memo) = 0;

  // Waits at most this long for the session to stop. Returns it as it then is.
  virtual absl::StatusOr<SessionInfo> WaitForStop(std::string_view id, int64_t wait_ns) = 0;

  virtual absl::StatusOr<trace::CaptureReport> Stop(std::string_view id) = 0;

  // The result keeps the trace alive, even past Release.
  virtual absl::StatusOr<std::shared_ptr<const ExportPlan>> Collect(std::string_view id,
                                                                    const ExportOptions& options) = 0;

  virtual absl::StatusOr<trace::Digest> Summarize(std::string_view id) = 0;

  virtual absl::Status Release(std::string_view id) = 0;

  virtual absl::Status Configure(const Configuration& change) = 0;

  // With no cursor, the triggers whose snapshots it has. With the last call's, waits at most this long for newer ones.
  virtual TriggerNews Watch(std::optional<uint64_t> cursor, int64_t wait_ns) = 0;
};

}  // namespace fleetprof::agent

#endif  // FLEETPROF_AGENT_SESSION_CONTROL_H_
