// Decides, for each call from the TCP port, whether the process's owner allows it.
//
// It reads the token file and the authorities anew each time, so what is taken out of them is refused at once, also on
// a connection that is open. If it cannot read them, it refuses everybody. Thread-safe.
#ifndef FLEETPROF_SERVICE_GATE_H_
#define FLEETPROF_SERVICE_GATE_H_

#include <functional>
#include <mutex>
#include <set>
#include <string>

#include "absl/status/status.h"
#include "local/settings.h"
#include "service/caller.h"

namespace fleetprof::service {

// Prints a line on the application's stderr.
using Warn = std::function<void(const std::string&)>;

class Gate {
 public:
  Gate(local::Access access, Warn warn) : access_(std::move(access)), warn_(std::move(warn)) {}

  // The error is for the caller, and tells nothing of the agent's files.
  absl::Status Admit(const Caller& caller);

  // Tells the owner of a bad file and of what follows from it. It says each thing once, and a few things in all.
  void Complain(const absl::Status& problem, std::string_view consequence);

 private:
  absl::Status CheckCertificate(const Caller& caller);
  absl::Status CheckToken(const Caller& caller);
  absl::Status Misconfigured(const absl::Status& problem);

  const local::Access access_;
  const Warn warn_;
  std::mutex mutex_;
  std::set<std::string> complaints_;
};

}  // namespace fleetprof::service

#endif  // FLEETPROF_SERVICE_GATE_H_
