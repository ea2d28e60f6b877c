// What XProf's calls mean for one process. docs/protocol.md has the rules. Thread-safe.
#ifndef FLEETPROF_SERVICE_XPROF_SESSIONS_H_
#define FLEETPROF_SERVICE_XPROF_SESSIONS_H_

#include <atomic>
#include <mutex>
#include <optional>
#include <string>

#include "agent/session/control.h"
#include "grpcpp/server_context.h"
#include "proto/profiler_service.pb.h"

namespace fleetprof::service {

// The call that is being answered, and how many processes share its reply.
struct XprofCall {
  const grpc::ServerContext& context;
  uint32_t processes;
};

class XprofSessions {
 public:
  explicit XprofSessions(agent::Control& control) : control_(control) {}

  // A trace is returned in `xspace`, whatever the request asks for.
  absl::Status Profile(const XprofCall& call, const tensorflow::ProfileRequest& request,
                       tensorflow::ProfileResponse& response);
  absl::Status Terminate(const XprofCall& call, const tensorflow::TerminateRequest& request,
                         tensorflow::TerminateResponse& response);
  absl::Status Monitor(const XprofCall& call, const tensorflow::MonitorRequest& request,
                       tensorflow::MonitorResponse& response);
  absl::Status StartContinuous(const XprofCall& call, const tensorflow::ProfileRequest& request,
                               tensorflow::ContinuousProfilingResponse& response);
  absl::Status Snapshot(const XprofCall& call, const tensorflow::GetSnapshotRequest& request,
                        tensorflow::ProfileResponse& response);
  absl::Status StopContinuous(const XprofCall& call, const tensorflow::StopContinuousProfilingRequest& request,
                              tensorflow::StopContinuousProfilingResponse& response);

 private:
  struct Continuous {
    int64_t since_unix_ns;  // The end of the last snapshot.
    int64_t own_ring;       // When the ring began that was turned on for it, or 0 if it found one.
  };

  agent::SessionOptions NewOptions(const XprofCall& call, std::string_view name);
  absl::StatusOr<std::vector<std::string>> SourcesFor(const tensorflow::ProfileOptions& levels);

  // Runs a session to its end. One whose caller has gone is stopped there and then.
  absl::StatusOr<trace::CaptureReport> Record(const XprofCall& call, const agent::SessionOptions& options);

  // Moves a stopped session's trace into the reply.
  absl::Status Deliver(const trace::CaptureReport& report, int64_t epoch_unix_ns,
                       tensorflow::ProfileResponse& response);

  agent::Control& control_;
  std::atomic<uint64_t> sessions_ = 0;
  std::mutex continuous_mutex_;
  std::optional<Continuous> continuous_;
};

}  // namespace fleetprof::service

#endif  // FLEETPROF_SERVICE_XPROF_SESSIONS_H_
