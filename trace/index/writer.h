// Writes the index of a trace's timeline. Read the trace with its arguments.
#ifndef FLEETPROF_TRACE_INDEX_WRITER_H_
#define FLEETPROF_TRACE_INDEX_WRITER_H_

#include "absl/status/status.h"
#include "trace/draft_file.h"
#include "trace/model/trace.h"

namespace fleetprof::trace::lod {

// `file` must be open and empty. Publishing it is left to the caller.
absl::Status WriteIndex(const Trace& trace, DraftFile& file);

}  // namespace fleetprof::trace::lod

#endif  // FLEETPROF_TRACE_INDEX_WRITER_H_
