// The agent's public C API, found at run time so that the process never gets a second agent.
#ifndef FLEETPROF_PYTHON_NATIVE_AGENT_H_
#define FLEETPROF_PYTHON_NATIVE_AGENT_H_

#include <stdbool.h>

#include "fleetprof/fleetprof.h"

// Until it is set from agent_find, `recording_flag` points to 0 and the rest are null.
typedef struct Agent {
  const int* recording_flag;
  __typeof__(fleetprof_record)* record;
  __typeof__(fleetprof_record_scope)* record_scope;
  __typeof__(fleetprof_end_recorded)* end_recorded;
  __typeof__(fleetprof_set_label)* set_label;
  __typeof__(fleetprof_session_active)* session_active;
  __typeof__(fleetprof_version)* version;
  __typeof__(fleetprof_start)* start;
  __typeof__(fleetprof_stop)* stop;
  __typeof__(fleetprof_save)* save;
  __typeof__(fleetprof_last_error)* last_error;
  __typeof__(fleetprof_last_saved)* last_saved;
} Agent;

extern Agent agent;

// Finds the agent that the process has, or else loads `path`, which may be null. Returns null or the reason why not,
// which is valid until the thread next calls the dynamic loader.
const char* agent_find(const char* path, Agent* found);

static inline bool agent_recording(void) {
  return __builtin_expect(__atomic_load_n(agent.recording_flag, __ATOMIC_RELAXED), 0) != 0;
}

#endif  // FLEETPROF_PYTHON_NATIVE_AGENT_H_
