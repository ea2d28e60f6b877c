// The source `level_zero`: Intel's GPUs, through the tracing layer of Level Zero's loader.
#ifndef FLEETPROF_AGENT_SOURCES_LEVEL_ZERO_LEVEL_ZERO_SOURCE_H_
#define FLEETPROF_AGENT_SOURCES_LEVEL_ZERO_LEVEL_ZERO_SOURCE_H_

#include <memory>

#include "agent/sources/source.h"

namespace fleetprof::agent::level_zero {

std::unique_ptr<Source> MakeSource(const SourceContext& context);

}  // namespace fleetprof::agent::level_zero

#endif  // FLEETPROF_AGENT_SOURCES_LEVEL_ZERO_LEVEL_ZERO_SOURCE_H_
