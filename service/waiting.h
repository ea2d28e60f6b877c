// Waits for a session on behalf of a call that may be cancelled.
#ifndef FLEETPROF_SERVICE_WAITING_H_
#define FLEETPROF_SERVICE_WAITING_H_

#include <algorithm>
#include <cstdint>
#include <string>

#include "agent/session/control.h"
#include "grpcpp/server_context.h"

namespace fleetprof::service {

// Returns the session's id once it has stopped or the time is up, and CANCELLED if the caller has gone.
inline absl::StatusOr<std::string> WaitForStop(agent::Control& control, const grpc::ServerContext& call, std::string id,
                                               int64_t wait_ns) {
  constexpr int64_t kSliceNs = 50'000'000;
  for (; wait_ns > 0; wait_ns -= kSliceNs) {
    const absl::StatusOr<agent::SessionInfo> session = control.WaitForStop(id, std::min(wait_ns, kSliceNs));
    if (!session.ok()) return session.status();
    id = session->id;
    if (call.IsCancelled()) return absl::CancelledError();
    if (session->state == agent::SessionState::kStopped) break;
  }
  return id;
}

}  // namespace fleetprof::service

#endif  // FLEETPROF_SERVICE_WAITING_H_
