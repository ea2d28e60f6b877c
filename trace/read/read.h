// Reads traces: XPlane and Chrome JSON, plain, gzip or zstd, told apart by content.
//
//   absl::StatusOr<RunFiles> run = LocateRun(path);
//   for (const TraceFiles& files : run->traces) {
//     Trace trace;
//     if (absl::Status read = ReadTrace(files, {}, trace); read.ok()) Use(trace);
//   }
#ifndef FLEETPROF_TRACE_READ_READ_H_
#define FLEETPROF_TRACE_READ_READ_H_

#include "absl/status/status.h"
#include "trace/model/trace.h"
#include "trace/read/locate.h"
#include "trace/read/options.h"

namespace fleetprof::trace {

// Adds the processes of `files` to `trace`. A file that was cut short gives what it holds, and a warning.
//
// An error names the file, the offset and the cause, and adds no process. It is INVALID_ARGUMENT only for JSON that is
// no trace at all.
absl::Status ReadTrace(const TraceFiles& files, const ReadOptions& options, Trace& trace);

}  // namespace fleetprof::trace

#endif  // FLEETPROF_TRACE_READ_READ_H_
