/* The tracing hook of a small runtime that copies memory on a thread of its own. It knows nothing of fleetprof. */
#ifndef FLEETPROF_EXAMPLES_PLUGIN_COPY_ENGINE_H_
#define FLEETPROF_EXAMPLES_PLUGIN_COPY_ENGINE_H_

#include <stdint.h>

/* Times are CLOCK_MONOTONIC's nanoseconds. */
typedef struct {
  uint64_t id;
  uint64_t bytes;
  uint64_t thread; /* The one that submitted it. */
  uint64_t call_start;
  uint64_t call_end;
  uint64_t start;
  uint64_t end;
} engine_job;

/* It is told of each job that is done, on the engine's thread. Null removes it. */
typedef void (*engine_observer)(const engine_job* job);
void engine_set_observer(engine_observer observer);

#endif /* FLEETPROF_EXAMPLES_PLUGIN_COPY_ENGINE_H_ */
