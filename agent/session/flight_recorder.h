// Keeps a Ring turning in the background of any session, with its sources attached, its file up to date, its ranges
// held to the rules, and its cost within the limit.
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
#include "agent/session/backing.h"
#include "agent/session/control.h"
#include "agent/session/core.h"
#include "agent/session/shedder.h"
#include "agent/session/triggers.h"

namespace fleetprof::agent {

class FlightRecorder {
 public:
  // What the options leave open comes from the process's settings, but a device is traced only if it is named.
  static absl::StatusOr<std::shared_ptr<FlightRecorder>> Start(Core& core, Triggers& triggers, RingOptions options,
                                                               double overhead_limit,
                                                               std::chrono::nanoseconds source_wait);

  FlightRecorder(const FlightRecorder&) = delete;
  FlightRecorder& operator=(const FlightRecorder&) = delete;
  ~FlightRecorder();

  const RingOptions& options() const { return options_; }
  SourceSet sources() const { return sources_; }
  SourceRunner::Lease& lease() { return *lease_; }
  Ring& ring() { return *ring_; }
  Shedder& shedder() { return *shedder_; }

  // Takes up the rules that the triggers have now. Medians begin anew.
  void ReadRules();

  RingStatus Status();

  // Call it after another window has opened and before that closes, which may both be between two of the ring's turns.
  void NoteOtherWindow();

  // Adds the triggers and the shedding of a report's window.
  void Explain(trace::CaptureReport& report) const;

  // The process is ending in good order. The file goes, unless it may hold a trigger that nobody has collected.
  void AtExit();

 private:
  FlightRecorder(Core& core, Triggers& triggers, RingOptions options, SourceSet sources);

  SourceOptions source_options() const { return {options_.record_shapes, !options_.light}; }
  void Live();
  void Settle();
  void Tend(Description& description);

  Core& core_;
  Triggers& triggers_;
  const RingOptions options_;
  const SourceSet sources_;
  std::unique_ptr<SourceRunner::Lease> lease_;
  std::unique_ptr<Ring> ring_;
  std::unique_ptr<Shedder> shedder_;
  std::future<void> thread_;
  std::atomic<bool> is_ending_ = false;
  std::atomic<bool> has_run_out_ = false;  // A turn was cut short for want of memory.
  std::atomic<uint64_t> turns_wanted_ = 0;
  std::atomic<uint64_t> turns_done_ = 0;
  std::atomic<uint64_t> other_windows_ = 0;  // Changes under mutex_.
  bool is_published_ = false;                // For the ring's thread.

  std::mutex mutex_;
  std::unique_ptr<RingFile> file_;  // Only Settle sets it, while the ring's thread waits.
  bool wants_file_ = true;
  uint64_t bytes_;
  std::vector<std::string> notes_;
};

}  // namespace fleetprof::agent

#endif  // FLEETPROF_AGENT_SESSION_FLIGHT_RECORDER_H_
