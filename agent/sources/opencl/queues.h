// Turns on profiling in every queue, and hides that from the application.
//
// A queue that was made without it can never give times, so this goes on whether or not anything is being recorded.
#ifndef FLEETPROF_AGENT_SOURCES_OPENCL_QUEUES_H_
#define FLEETPROF_AGENT_SOURCES_OPENCL_QUEUES_H_

#include <CL/cl_icd.h>

#include <cstdint>

#include "fleetprof/plugin.h"

namespace fleetprof::opencl {

// Queues count from 1 and devices from 0, as they are first seen.
struct QueueFacts {
  uint64_t number = 0;
  uint64_t device = 0;
  bool gives_times = false;
};

void HookQueues(cl_icd_dispatch& layer);

// The queue must be valid.
QueueFacts FactsOf(cl_command_queue queue);

void DescribeDevices(const fleetprof_plugin_host& host);

}  // namespace fleetprof::opencl

#endif  // FLEETPROF_AGENT_SOURCES_OPENCL_QUEUES_H_
