// Gives each event of a track a row, so that none hides another and each lies below the one that contains it.
#ifndef FLEETPROF_TRACE_INDEX_ROWS_H_
#define FLEETPROF_TRACE_INDEX_ROWS_H_

#include <cstdint>

#include "trace/model/trace.h"

namespace fleetprof::trace::lod {

// Rows count from 0, and none is left empty.
Column<uint32_t> AssignRows(const Track& track);

}  // namespace fleetprof::trace::lod

#endif  // FLEETPROF_TRACE_INDEX_ROWS_H_
