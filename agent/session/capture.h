// One recording from its options to its trace. It knows nothing of owners, deadlines or other captures.
//
//   absl::StatusOr<std::unique_ptr<Capture>> capture = Capture::Prepare(core, options);
//   (*capture)->WaitForSources(limit);
//   (*capture)->Open();  ...
//   std::shared_ptr<const Trace> trace = (*capture)->Close("request");
#ifndef FLEETPROF_AGENT_SESSION_CAPTURE_H_
#define FLEETPROF_AGENT_SESSION_CAPTURE_H_

#include <chrono>
#include <memory>
#include <mutex>
#include <optional>
#include <string>

#include "agent/device/activity.h"
#include "agent/export/plane_writer.h"
#include "agent/recorder/recording.h"
#include "agent/session/control.h"
#include "agent/session/core.h"
#include "agent/session/flight_recorder.h"

namespace fleetprof::agent {

// A finished recording, which holds its memory until the last reference goes. Thread-safe.
class Trace : public std::enable_shared_from_this<Trace> {
 public:
  Trace(MemoryLedger::Promise promise, std::unique_ptr<Recording> recording, std::vector<Activity> activities,
        trace::CaptureReport report, ExportLimits limits)
      : promise_(std::move(promise)),
        recording_(std::move(recording)),
        activities_(std::move(activities)),
        report_(std::move(report)),
        limits_(std::move(limits)) {}

  const trace::CaptureReport& report() const { return report_; }

  // The result keeps the trace alive. The last plan is kept, so a download that resumes does not measure again.
  absl::StatusOr<std::shared_ptr<const ExportPlan>> Plan(const ExportOptions& options) const;

  // The result is kept, so a call that is repeated does not walk the trace again.
  trace::Digest Summarize() const;

 private:
  MemoryLedger::Promise promise_;
  std::unique_ptr<Recording> recording_;
  std::vector<Activity> activities_;
  trace::CaptureReport report_;
  ExportLimits limits_;

  mutable std::mutex mutex_;
  mutable ExportOptions planned_;
  mutable std::shared_ptr<const ExportPlan> plan_;
  mutable std::optional<trace::Digest> digest_;
};

// Not thread-safe.
class Capture {
 public:
  // Checks the sources and the budget, reserves the memory, and asks the sources to attach. What the options leave
  // open comes from the process's settings. One that is `from_ring` needs the flight recorder.
  static absl::StatusOr<std::unique_ptr<Capture>> Prepare(Core& core, SessionOptions options,
                                                          std::shared_ptr<FlightRecorder> flight = nullptr);

  Capture(const Capture&) = delete;
  Capture& operator=(const Capture&) = delete;
  ~Capture();

  const SessionOptions& options() const { return options_; }
  SourceSet sources() const { return sources_; }
  uint64_t budget_bytes() const { return budget_bytes_; }

  // Until it has made its trace.
  const SourceRunner::Lease& lease() const { return *lease_; }

  // A source that takes longer joins in when it can, and the report says so.
  void WaitForSources(std::chrono::nanoseconds limit) { lease_->WaitForFirstTry(limit); }

  absl::Status Open();

  // These need an open capture. Close may be called once.
  const Window& window() const { return *window_; }
  std::shared_ptr<const Trace> Close(std::string stop_reason, std::optional<uint64_t> stop_ticks = std::nullopt);

  // In place of Open and Close, for one that is `from_ring`.
  std::shared_ptr<const Trace> Cut(int64_t from_unix_ns, int64_t until_unix_ns);

 private:
  Capture(Core& core, SessionOptions options, SourceSet sources, MemoryLedger::Promise promise,
          std::shared_ptr<FlightRecorder> flight);

  std::shared_ptr<const Trace> MakeTrace(std::unique_ptr<Recording> recording, SourceRunner::Lease& lease,
                                         std::string stop_reason, std::vector<std::string> warnings);

  Core& core_;
  const SessionOptions options_;
  const SourceSet sources_;
  const uint64_t budget_bytes_;
  const uint64_t export_bytes_;  // The part of the budget that is kept for export.
  MemoryLedger::Promise promise_;
  std::unique_ptr<SourceRunner::Lease> lease_;
  std::unique_ptr<Window> window_;
  std::shared_ptr<FlightRecorder> flight_;
};

}  // namespace fleetprof::agent

#endif  // FLEETPROF_AGENT_SESSION_CAPTURE_H_
