// Says what a trace lacks.
#ifndef FLEETPROF_TRACE_ANALYSIS_LOSSES_H_
#define FLEETPROF_TRACE_ANALYSIS_LOSSES_H_

#include <string>
#include <vector>

#include "trace/model/trace.h"

namespace fleetprof::trace {

// A sentence for each loss that the recorder counted, and for each warning of the recorder's or the reader's.
std::vector<std::string> DescribeLosses(const Process& process);

}  // namespace fleetprof::trace

#endif  // FLEETPROF_TRACE_ANALYSIS_LOSSES_H_
