// Loads the agent's private libraries from lib/fleetprof/, beside libfleetprof.so.
#ifndef FLEETPROF_AGENT_LOADER_LIBRARIES_H_
#define FLEETPROF_AGENT_LOADER_LIBRARIES_H_

#include <string>

#include "local/values.h"

namespace fleetprof::loader {

// As an absolute path. Ask before the application can change its working folder.
std::string PrivateFolder();

// Returns the address of `entry` in the library `name`.
//
// gRPC cannot be used again in a forked child. So with a `copy` above 0, the library and all that it needs are loaded
// once more, from memory and under other names. Each copy in a process needs a number of its own, up to 999.
local::Parsed<void*> LoadPrivate(const std::string& folder, const std::string& name, const char* entry, int copy = 0);

}  // namespace fleetprof::loader

#endif  // FLEETPROF_AGENT_LOADER_LIBRARIES_H_
