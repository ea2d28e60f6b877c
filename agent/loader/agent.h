// The one agent of a process, from load through fork to exit.
#ifndef FLEETPROF_AGENT_LOADER_AGENT_H_
#define FLEETPROF_AGENT_LOADER_AGENT_H_

#include "agent/loader/abi.h"
#include "local/settings.h"

namespace fleetprof::loader {

// Reads the settings, opens the sockets and begins FLEETPROF_OUTPUT. Only the first call does anything.
void StartAgent();

// Writes FLEETPROF_OUTPUT and takes the process off the list. The threads run on until the process is gone.
void FinishAgent();

// Loads the engine if need be.
local::Parsed<const abi::EngineCalls*> Engine();

// A null value removes the label.
void SetLabel(const char* key, const char* value);

}  // namespace fleetprof::loader

#endif  // FLEETPROF_AGENT_LOADER_AGENT_H_
