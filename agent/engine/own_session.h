// The session that a program starts, stops and saves from inside. It never touches a client's. Thread-safe.
#ifndef FLEETPROF_AGENT_ENGINE_OWN_SESSION_H_
#define FLEETPROF_AGENT_ENGINE_OWN_SESSION_H_

#include <mutex>
#include <string>

#include "agent/session/control.h"
#include "agent/session/host.h"
#include "fleetprof/fleetprof.h"

namespace fleetprof::agent {

class OwnSession {
 public:
  OwnSession(Host& host, Control& control) : host_(host), control_(control) {}

  absl::Status Start(const fleetprof_options& options);
  absl::Status Stop();

  // Returns the run's folder.
  absl::StatusOr<std::string> Save(const char* logdir);

 private:
  absl::StatusOr<trace::CaptureReport> StopLocked();
  absl::StatusOr<std::string> Write(const trace::CaptureReport& report, const char* logdir);

  Host& host_;
  Control& control_;
  std::mutex mutex_;
  std::string id_;  // Empty if it has none.
};

// As a code of fleetprof.h.
int ToApiCode(const absl::Status& status);

}  // namespace fleetprof::agent

#endif  // FLEETPROF_AGENT_ENGINE_OWN_SESSION_H_
