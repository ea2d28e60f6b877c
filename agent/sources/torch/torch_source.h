// The `torch` source: PyTorch's operators, collectives and record_function ranges on every thread, and inferred steps.
#ifndef FLEETPROF_AGENT_SOURCES_TORCH_TORCH_SOURCE_H_
#define FLEETPROF_AGENT_SOURCES_TORCH_TORCH_SOURCE_H_

#include <memory>

#include "agent/sources/cpython/call_monitor.h"
#include "agent/sources/source.h"

namespace fleetprof::agent::torch {

std::unique_ptr<Source> MakeSource(const SourceContext& context, std::shared_ptr<cpython::CallMonitor> monitor);

}  // namespace fleetprof::agent::torch

#endif  // FLEETPROF_AGENT_SOURCES_TORCH_TORCH_SOURCE_H_
