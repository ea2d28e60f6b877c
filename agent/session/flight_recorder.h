// Keeps a Ring turning in the background of any session, with its sources attached and its file up to date.
//
// It takes no memory and makes no file until the process records its first event. Thread-safe.
#ifndef FLEETPROF_AGENT_SESSION_FLIGHT_RECORDER_H_
#define FLEETPROF_AGENT_SESSION_FLIGHT_RECORDER_H_

#include <atomic>
#include <future>
#include <memory>
#include <mutex>
#include <string>
#include <vector>

#include "agent/ring/ring.h"
#include "agent/ring/ring_file.h"
#include "agent/session/control.h"
#include "agent/session/core.h"

namespace fleetprof::agent {

class FlightRecorder {
 public:
  // What the options leave open comes from the process's settings, but a device is traced only if it is named.
  static absl::StatusOr<std::shared_ptr<FlightRecorder>> Start(Core& core, RingOptions options,
                                                               std::chrono::nanoseconds source_wait);

  FlightRecorder(const FlightRecorder&) = delete;
  FlightRecorder& operator=(const FlightRecorder&) = delete;
  ~FlightRecorder();

  const RingOptions& options() const { return options_; }
  SourceSet sources() const { return sources_; }
  SourceRunner::Lease& lease() { return *lease_; }
  Ring& ring() { return *ring_; }

  RingStatus Status();

  // The process is ending in good order.
  void RemoveFile();

 private:
  FlightRecorder(Core& core, RingOptions options, SourceSet sources);

  void Live();
  void Settle();
  std::string Describe() const;

  Core& core_;
  const RingOptions options_;
  const SourceSet sources_;
  std::unique_ptr<SourceRunner::Lease> lease_;
  std::unique_ptr<Ring> ring_;
  std::future<void> thread_;
  std::atomic<bool> is_ending_ = false;

  std::mutex mutex_;
  std::unique_ptr<RingFile> file_;  // Only the ring's thread sets it.
  bool wants_file_ = true;
  uint64_t bytes_;
  std::vector<std::string> notes_;
};

}  // namespace fleetprof::agent

#endif  // FLEETPROF_AGENT_SESSION_FLIGHT_RECORDER_H_
