// The source `nvtx`: the ranges, marks and thread names of programs that use NVIDIA's annotations. It needs no GPU.
#ifndef FLEETPROF_AGENT_SOURCES_NVTX_NVTX_SOURCE_H_
#define FLEETPROF_AGENT_SOURCES_NVTX_NVTX_SOURCE_H_

#include <memory>

#include "agent/sources/source.h"

namespace fleetprof::agent::nvtx {

std::unique_ptr<Source> MakeSource(const SourceContext& context);

}  // namespace fleetprof::agent::nvtx

#endif  // FLEETPROF_AGENT_SOURCES_NVTX_NVTX_SOURCE_H_
