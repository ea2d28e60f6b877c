#include "agent/sources/all.h"

#include "agent/sources/cpython/call_monitor.h"
#include "agent/sources/cupti/cupti_source.h"
#include "agent/sources/level_zero/level_zero_source.h"
#include "agent/sources/nvtx/nvtx_source.h"
#include "agent/sources/plugin/catalog.h"
#include "agent/sources/python/python_source.h"
#include "agent/sources/threads/threads_source.h"
#include "agent/sources/torch/torch_source.h"

namespace fleetprof::agent {

Sources MakeSources(const SourceContext& context) {
  const auto python_calls = std::make_shared<cpython::CallMonitor>(context.fork_gate);
  Sources sources;
  sources[static_cast<size_t>(SourceId::kTorch)] = torch::MakeSource(context, python_calls);
  sources[static_cast<size_t>(SourceId::kPython)] = python::MakeSource(context, python_calls);
  sources[static_cast<size_t>(SourceId::kCupti)] = cupti::MakeSource(context);
  sources[static_cast<size_t>(SourceId::kNvtx)] = nvtx::MakeSource(context);
  sources[static_cast<size_t>(SourceId::kLevelZero)] = level_zero::MakeSource(context);
  sources[static_cast<size_t>(SourceId::kThreads)] = threads::MakeSource(context);
  plugin::MakeSources(context, sources);
  return sources;
}

}  // namespace fleetprof::agent
