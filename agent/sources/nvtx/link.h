// Between the engine and libfleetprof_nvtx.so, which NVTX loads whether or not anything is being recorded.
#ifndef FLEETPROF_AGENT_SOURCES_NVTX_LINK_H_
#define FLEETPROF_AGENT_SOURCES_NVTX_LINK_H_

#include <cstddef>
#include <cstdint>

#include "fleetprof/fleetprof.h"

namespace fleetprof::agent::nvtx {

// Where events go. It is never destroyed.
struct Sink {
  void* context;
  fleetprof_range (*record)(void* context, int kind, const char* name, const fleetprof_arg* args, size_t arg_count);
  void (*end)(void* context, fleetprof_range range);
  void (*count_dropped)(void* context);
};

struct Link {
  // Null stops the events.
  void (*set_sink)(const Sink* sink);

  // How many programs and libraries have begun to use NVTX. Each has its own copy of it.
  uint32_t (*module_count)();

  // Whether some registered name found no room.
  bool (*has_lost_names)();

  void (*list_thread_names)(void (*take)(void* context, uint32_t thread, const char* name), void* context);
};

}  // namespace fleetprof::agent::nvtx

extern "C" FLEETPROF_API const fleetprof::agent::nvtx::Link fleetprof_nvtx_link;

#endif  // FLEETPROF_AGENT_SOURCES_NVTX_LINK_H_
