// The other tools that use CUPTI, which serves one at a time.
#ifndef FLEETPROF_AGENT_SOURCES_CUPTI_RIVALS_H_
#define FLEETPROF_AGENT_SOURCES_CUPTI_RIVALS_H_

#include <string>
#include <string_view>

#include "agent/sources/source.h"

namespace fleetprof::agent::cupti {

// For the source's thread.
class Rivals {
 public:
  explicit Rivals(const SourceContext& context) : context_(context) {}

  // torch.profiler uses CUPTI without subscribing, so only PyTorch can tell. True also if it records the CPU alone.
  bool TorchProfilerIsRunning();

  // Names whoever has CUPTI, from the name that it gave CUPTI if any, and else from what is in the process.
  std::string Holder(std::string_view subscriber_name) const;

 private:
  const SourceContext& context_;
  bool (*torch_is_profiling_)() = nullptr;
};

}  // namespace fleetprof::agent::cupti

#endif  // FLEETPROF_AGENT_SOURCES_CUPTI_RIVALS_H_
