// A writer for each format. Each is in the file of its name.
#ifndef FLEETPROF_TRACE_CONVERT_WRITERS_H_
#define FLEETPROF_TRACE_CONVERT_WRITERS_H_

#include "absl/status/status.h"
#include "trace/convert/layout.h"

namespace fleetprof::trace {

// These fail only if the format cannot hold the trace. The file keeps its own errors.
absl::Status WriteChrome(Export& task);
absl::Status WritePerfetto(Export& task);
absl::Status WriteXPlane(Export& task);

}  // namespace fleetprof::trace

#endif  // FLEETPROF_TRACE_CONVERT_WRITERS_H_
