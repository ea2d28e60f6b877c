// Plans the export of a recording as XSpaces.
//
// A trace that is too large for one part is cut by time. Each part has the names that it uses and the whole report,
// so it opens by itself.
#ifndef FLEETPROF_AGENT_EXPORT_XSPACE_EXPORT_H_
#define FLEETPROF_AGENT_EXPORT_XSPACE_EXPORT_H_

#include <memory>
#include <span>

#include "absl/status/statusor.h"
#include "agent/device/activity.h"
#include "agent/export/export.h"
#include "agent/export/plane_writer.h"
#include "agent/recorder/recording.h"
#include "trace/report.h"

namespace fleetprof::agent {

// Walks the recording to measure it. The first three arguments must outlive the result.
// INVALID_ARGUMENT if an option is out of range.
absl::StatusOr<std::unique_ptr<ExportPlan>> PlanExport(const Recording& recording, std::span<const Activity> activities,
                                                       const trace::CaptureReport& report, const ExportOptions& options,
                                                       const ExportLimits& limits);

}  // namespace fleetprof::agent

#endif  // FLEETPROF_AGENT_EXPORT_XSPACE_EXPORT_H_
