// Puts into words what stands out in a summary's figures.
#ifndef FLEETPROF_TRACE_ANALYSIS_FINDINGS_H_
#define FLEETPROF_TRACE_ANALYSIS_FINDINGS_H_

#include <vector>

#include "trace/analysis/summary.h"

namespace fleetprof::trace {

// Of the names that steps have, how many get a finding, the most frequent first.
inline constexpr size_t kStepKindsExplained = 3;

// Whether the slowest step is so far from the rest that it needs explaining.
bool HasOutlier(const Distribution& step_time);

std::vector<Finding> MakeFindings(const Summary& summary);

}  // namespace fleetprof::trace

#endif  // FLEETPROF_TRACE_ANALYSIS_FINDINGS_H_
