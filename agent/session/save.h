// Writes a trace from inside the process, for fleetprof_save and FLEETPROF_OUTPUT.
#ifndef FLEETPROF_AGENT_SESSION_SAVE_H_
#define FLEETPROF_AGENT_SESSION_SAVE_H_

#include "agent/export/export.h"
#include "trace/report.h"
#include "trace/run_store.h"

namespace fleetprof::agent {

// Writes every part and the record. After a failure nothing of them is left in the run.
absl::Status Save(const ExportPlan& bytes, const trace::CaptureReport& report, const trace::RunFolder& run);

}  // namespace fleetprof::agent

#endif  // FLEETPROF_AGENT_SESSION_SAVE_H_
