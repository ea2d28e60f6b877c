// What is known about a trace without reading its events: who recorded it, when, and what was lost.
//
// The same report travels in the reply to Stop, inside the trace, and in the record beside the trace's file.
// proto/agent.proto documents each field. These are plain structs so that the recording side needs no Protobuf.
#ifndef FLEETPROF_TRACE_REPORT_H_
#define FLEETPROF_TRACE_REPORT_H_

#include <cstdint>
#include <map>
#include <memory>
#include <optional>
#include <string>
#include <vector>

namespace fleetprof::trace {

struct Identity {
  std::string host;
  int64_t pid = 0;
  std::string command;
  std::string job;
  std::optional<int64_t> rank;
  std::map<std::string, std::string> labels;

  bool operator==(const Identity&) const = default;
};

struct EventCounts {
  uint64_t delivered = 0;
  uint64_t overwritten = 0;
  std::optional<uint64_t> dropped = 0;  // Empty when the source cannot tell how much it missed.
  uint64_t rejected = 0;
  uint64_t unfinished = 0;  // Among the delivered.
  uint64_t truncated = 0;   // Among the delivered.

  std::optional<uint64_t> seen() const {
    if (!dropped) return std::nullopt;
    return delivered + overwritten + *dropped + rejected;
  }
  bool operator==(const EventCounts&) const = default;
};

enum class SourceState : uint8_t { kRecorded, kUnavailable, kFailed };

struct SourceReport {
  std::string name;
  SourceState state = SourceState::kRecorded;
  std::string detail;
  EventCounts counts;

  bool operator==(const SourceReport&) const = default;
};

struct StepReport {
  std::string origin;
  uint64_t count = 0;
  int64_t min_ns = 0;
  int64_t mean_ns = 0;
  int64_t max_ns = 0;

  bool operator==(const StepReport&) const = default;
};

enum class TriggerKind : uint8_t { kSlow, kHang, kCall, kCrash };

struct Trigger {
  std::string id;
  TriggerKind kind = TriggerKind::kSlow;
  std::string rule;
  std::string name;
  int64_t thread_id = 0;
  int64_t start_unix_ns = 0;
  int64_t end_unix_ns = 0;
  int64_t limit_ns = 0;
  int64_t median_ns = 0;
  int64_t from_unix_ns = 0;
  int64_t until_unix_ns = 0;
  uint64_t suppressed = 0;
  std::optional<Identity> predecessor;

  bool operator==(const Trigger&) const = default;
};

struct ThreadsReport;  // See trace/threads_report.h.

struct CaptureReport {
  Identity identity;
  std::string session_id;
  std::string owner;
  int64_t start_unix_ns = 0;
  int64_t stop_unix_ns = 0;
  std::string stop_reason;
  uint64_t buffer_bytes = 0;
  uint64_t used_bytes = 0;
  std::vector<SourceReport> sources;
  StepReport steps;
  std::vector<std::string> warnings;
  std::vector<Trigger> triggers;
  std::shared_ptr<const ThreadsReport> threads;  // Travels only inside the trace. May be null.

  uint64_t delivered() const {
    uint64_t total = 0;
    for (const SourceReport& source : sources) total += source.counts.delivered;
    return total;
  }
  bool operator==(const CaptureReport&) const = default;
};

}  // namespace fleetprof::trace

#endif  // FLEETPROF_TRACE_REPORT_H_
