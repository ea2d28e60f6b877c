// Tells NVTX and OpenCL's loader where our hooks are. Each reads its variable once, so this cannot wait for a capture.
#ifndef FLEETPROF_AGENT_LOADER_INJECTION_H_
#define FLEETPROF_AGENT_LOADER_INJECTION_H_

#include <string>

#include "agent/loader/environment.h"
#include "local/settings.h"

namespace fleetprof::loader {

// Loads nothing, and leaves other tools' libraries in place. Those of another copy of the agent are replaced.
void Inject(const local::Settings& settings, const std::string& private_folder, Variables& variables);

}  // namespace fleetprof::loader

#endif  // FLEETPROF_AGENT_LOADER_INJECTION_H_
