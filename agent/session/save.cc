#include "agent/session/save.h"

namespace fleetprof::agent {

absl::Status Save(const ExportPlan& bytes, const trace::CaptureReport& report, const trace::RunFolder& run) {
  trace::TraceWriter writer(run, trace::TraceName(report.identity));
  for (uint32_t part = 0; part < bytes.part_count(); ++part) {
    absl::Status status = writer.BeginPart();
    if (status.ok()) status = bytes.Write(part, 0, [&](std::string_view piece) { return writer.Append(piece); });
    if (!status.ok()) return status;
  }
  const trace::Outcome outcome = report.delivered() > 0 ? trace::Outcome::kSaved : trace::Outcome::kEmpty;
  return writer.Commit({.outcome = outcome, .report = report}).status();
}

}  // namespace fleetprof::agent
