// The source `cupti`: the work of NVIDIA's GPUs, and the calls that launch it. docs/devices.md describes it.
#ifndef FLEETPROF_AGENT_SOURCES_CUPTI_CUPTI_SOURCE_H_
#define FLEETPROF_AGENT_SOURCES_CUPTI_CUPTI_SOURCE_H_

#include <memory>

#include "agent/sources/source.h"

namespace fleetprof::agent::cupti {

std::unique_ptr<Source> MakeSource(const SourceContext& context);

}  // namespace fleetprof::agent::cupti

#endif  // FLEETPROF_AGENT_SOURCES_CUPTI_CUPTI_SOURCE_H_
