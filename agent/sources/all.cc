#include "agent/sources/all.h"

namespace fleetprof::agent {

Sources MakeSources(const SourceContext& /*context*/) {
  Sources sources;
  return sources;
}

}  // namespace fleetprof::agent
