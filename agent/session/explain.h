// Says in words what became of a capture: each source's state, every loss, and why a trace is empty.
#ifndef FLEETPROF_AGENT_SESSION_EXPLAIN_H_
#define FLEETPROF_AGENT_SESSION_EXPLAIN_H_

#include <string>
#include <string_view>

#include "agent/session/control.h"
#include "agent/session/source_runner.h"
#include "trace/report.h"

namespace fleetprof::agent {

// The detail of a source that never answered.
inline constexpr std::string_view kStillAttaching = "it was still waiting to attach when the capture ended";

struct SourceFacts {
  std::string_view name;
  bool asked_for = false;  // By name. A default source that finds nothing to trace is no cause for a warning.
  std::string found;       // What its probe says.
  SourceOutcome outcome;
  trace::EventCounts counts;
  bool has_room = false;  // The buffer is far from full.
};

// Adds a source and its warnings to a report that has its times and its budget.
void ExplainSource(const SourceFacts& source, trace::CaptureReport& report);

// For a window that reaches further back than the flight recorder does.
std::string ExplainShortPast(int64_t asked_ns, int64_t complete_ns, bool has_wrapped);

// Adds the warnings about the whole, once all the sources are there.
void ExplainCapture(const SessionOptions& options, trace::CaptureReport& report);

}  // namespace fleetprof::agent

#endif  // FLEETPROF_AGENT_SESSION_EXPLAIN_H_
