// A source that is a plug-in: see fleetprof/plugin.h.
#ifndef FLEETPROF_AGENT_SOURCES_PLUGIN_PLUGIN_SOURCE_H_
#define FLEETPROF_AGENT_SOURCES_PLUGIN_PLUGIN_SOURCE_H_

#include <memory>
#include <string>

#include "agent/sources/source.h"

namespace fleetprof::agent::plugin {

struct Setup {
  SourceId id{};
  std::string own_name;  // See Source::OwnName.

  // The plug-in is left alone until some library in the process exports this symbol, if there is one.
  std::string sign;
  std::string when_absent;

  std::string path;          // Empty if it is the library with the sign.
  std::string when_missing;  // Said in place of the dynamic loader's words if there is no such file.
  std::string caveat;        // Follows whatever is said of its state.
  std::string problem;       // If there is one, the plug-in is never loaded.
};

std::unique_ptr<Source> MakeSource(const SourceContext& context, Setup setup);

}  // namespace fleetprof::agent::plugin

#endif  // FLEETPROF_AGENT_SOURCES_PLUGIN_PLUGIN_SOURCE_H_
