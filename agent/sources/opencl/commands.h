// Hooks the calls that enqueue commands, and those that may take long. While nothing records, each reads one flag.
#ifndef FLEETPROF_AGENT_SOURCES_OPENCL_COMMANDS_H_
#define FLEETPROF_AGENT_SOURCES_OPENCL_COMMANDS_H_

#include <CL/cl_icd.h>

namespace fleetprof::opencl {

void HookCommands(cl_icd_dispatch& layer);

}  // namespace fleetprof::opencl

#endif  // FLEETPROF_AGENT_SOURCES_OPENCL_COMMANDS_H_
