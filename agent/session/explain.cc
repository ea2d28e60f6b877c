#include "agent/session/explain.h"

#include <vector>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "absl/strings/strip.h"
#include "absl/time/time.h"
#include "local/values.h"

namespace fleetprof::agent {
namespace {

std::string Events(uint64_t count) { return absl::StrCat(count, count == 1 ? " event" : " events"); }

std::string Clause(std::string_view sentence) { return std::string(absl::StripSuffix(sentence, ".")); }

}  // namespace

void ExplainSource(const SourceFacts& source, trace::CaptureReport& report) {
  const SourceOutcome& outcome = source.outcome;
  trace::SourceReport& result = report.sources.emplace_back(
      trace::SourceReport{.name = std::string(source.name), .detail = source.found, .counts = source.counts});
  const auto warn = [&](const auto&... words) {
    report.warnings.push_back(absl::StrCat(source.name, ": ", words..., "."));
  };

  const trace::EventCounts& counts = source.counts;
  if (const uint64_t dropped = counts.dropped.value_or(0); dropped > 0 && report.stop_reason == "ring") {
    warn("dropped ", Events(dropped), " of ", *counts.seen(),
         ", which came faster than the ring made room, or did not fit the buffer of ",
         local::FormatSize(report.buffer_bytes));
  } else if (dropped > 0 && source.has_room) {
    warn("dropped ", Events(dropped), " of ", *counts.seen(),
         ", although the buffer had room. The process ran out of memory, or the source reached a limit of its own");
  } else if (dropped > 0) {
    warn("dropped ", Events(dropped), " of ", *counts.seen(), ", because the buffer of ",
         local::FormatSize(report.buffer_bytes), " was full. Capture for less time, or with a larger buffer");
  }
  if (counts.rejected > 0) warn("rejected ", Events(counts.rejected), " as invalid");
  if (counts.truncated > 0) warn("cut the name or the arguments of ", Events(counts.truncated), " to fit");

  // Hooks that are inherited, or half installed, record before Attach has answered.
  const bool ran = outcome.attached_unix_ns != 0 || counts.delivered > 0;
  if (!outcome.answered && !ran) {
    result.state = trace::SourceState::kFailed;
    result.detail = kStillAttaching;
    result.counts.dropped.reset();
    warn(result.detail);
  } else if (!outcome.status.ok() && !absl::IsUnavailable(outcome.status)) {
    result.state = trace::SourceState::kFailed;
    result.detail = Clause(outcome.status.message());
    result.counts.dropped.reset();
    warn(ran ? "failed during the capture: " : "could not run: ", result.detail);
  } else if (!ran) {
    result.state = trace::SourceState::kUnavailable;
    result.detail = Clause(outcome.status.message());
    if (source.asked_for) warn("could not run: ", result.detail);
  } else if (const int64_t late_ms = (outcome.attached_unix_ns - report.start_unix_ns) / 1'000'000;
             late_ms > 0 && outcome.was_missing) {
    // No warning, since this is how every whole run begins.
    absl::StrAppend(&result.detail, ". It was found ", late_ms,
                    " ms into the capture, and may have missed its first 25 ms");
  } else if (late_ms > 0) {
    warn("attached ", late_ms, " ms after the capture began, and may have missed events until then");
  }
  if (outcome.flush_is_late) {
    result.counts.dropped.reset();
    warn("its tracer did not hand over its buffers in time, so work may be missing");
  }
  for (const std::string& note : outcome.notes) warn(Clause(note));
}

std::string ExplainShortPast(int64_t asked_ns, int64_t complete_ns, bool has_wrapped) {
  const auto spell = [](int64_t ns) {
    return absl::FormatDuration(absl::Trunc(absl::Nanoseconds(std::max<int64_t>(ns, 0)), absl::Milliseconds(1)));
  };
  return absl::StrCat(
      "The trace is complete for the last ", spell(complete_ns), " of the ", spell(asked_ns), ". Before that, ",
      has_wrapped ? "the busiest threads' events were overwritten or did not fit. A larger ring keeps more."
                  : "the flight recorder was off.");
}

void ExplainCapture(const SessionOptions& options, trace::CaptureReport& report) {
  if (report.stop_reason == "time_limit") {
    report.warnings.emplace_back("The session ended at the agent's time limit (FLEETPROF_TIME_LIMIT).");
  }
  if (!options.step_scope.empty() && report.steps.origin != "scope") {
    report.warnings.push_back(absl::StrCat("No scope called '", options.step_scope,
                                           "' began and ended in the capture, so it gave no steps."));
  }
  if (options.steps > report.steps.count) {
    report.warnings.push_back(
        absl::StrCat("The capture ended after ", report.steps.count, " of ", options.steps, " steps."));
  }
  if (report.delivered() > 0) return;
  std::vector<std::string> reasons;
  for (const trace::SourceReport& source : report.sources) {
    const bool ran = source.state == trace::SourceState::kRecorded;
    if (ran && source.name == "threads" && report.sources.size() > 1) continue;
    reasons.push_back(absl::StrCat(source.name, ": ", ran ? "saw no events" : source.detail));
  }
  report.warnings.push_back(absl::StrCat("The trace is empty (", absl::StrJoin(reasons, "; "), ")."));
}

}  // namespace fleetprof::agent
