// A summary as text for people.
#ifndef FLEETPROF_CLI_ANALYSIS_SUMMARY_TEXT_H_
#define FLEETPROF_CLI_ANALYSIS_SUMMARY_TEXT_H_

#include <span>

#include "trace/analysis/summary.h"

namespace fleetprof::cli {

void PrintSummary(const trace::Summary& summary);

// A line for each process, and then one process in full: the busiest.
void PrintSummaries(std::span<const trace::Summary> summaries);

}  // namespace fleetprof::cli

#endif  // FLEETPROF_CLI_ANALYSIS_SUMMARY_TEXT_H_
