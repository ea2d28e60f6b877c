// The sources that are plug-ins: those that come with the agent, and those of FLEETPROF_PLUGINS.
#ifndef FLEETPROF_AGENT_SOURCES_PLUGIN_CATALOG_H_
#define FLEETPROF_AGENT_SOURCES_PLUGIN_CATALOG_H_

#include <memory>
#include <span>

#include "agent/sources/source.h"

namespace fleetprof::agent::plugin {

// Fills in their places, by SourceId. Loads none of them.
void MakeSources(const SourceContext& context, std::span<std::unique_ptr<Source>, kSourceCount> sources);

}  // namespace fleetprof::agent::plugin

#endif  // FLEETPROF_AGENT_SOURCES_PLUGIN_CATALOG_H_
