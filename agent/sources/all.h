// The one place that knows every source.
#ifndef FLEETPROF_AGENT_SOURCES_ALL_H_
#define FLEETPROF_AGENT_SOURCES_ALL_H_

#include <array>
#include <memory>

#include "agent/sources/source.h"
#include "local/source_names.h"

namespace fleetprof::agent {

// Indexed by SourceId. Null for a source that needs no hook, because the program calls it, and for ids that are free.
using Sources = std::array<std::unique_ptr<Source>, kSourceCount>;

Sources MakeSources(const SourceContext& context);

}  // namespace fleetprof::agent

#endif  // FLEETPROF_AGENT_SOURCES_ALL_H_
