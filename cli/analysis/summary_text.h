// A summary as text for people.
#ifndef FLEETPROF_CLI_ANALYSIS_SUMMARY_TEXT_H_
#define FLEETPROF_CLI_ANALYSIS_SUMMARY_TEXT_H_

#include <optional>
#include <span>

#include "trace/analysis/summary.h"
#include "trace/analysis/thread_states.h"

namespace fleetprof::cli {

void PrintSummary(const trace::Summary& summary);

// A line for each process, and then one process in full: the one that a hang points to, or else the busiest.
void PrintSummaries(std::span<const trace::Summary> summaries, const std::optional<trace::PeerFinding>& hang);

}  // namespace fleetprof::cli

#endif  // FLEETPROF_CLI_ANALYSIS_SUMMARY_TEXT_H_
