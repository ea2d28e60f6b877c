#define _GNU_SOURCE  // NOLINT(bugprone-reserved-identifier): for RTLD_DEFAULT.
#include "python/native/agent.h"

#include <dlfcn.h>

static const int never_recording = 0;

Agent agent = {.recording_flag = &never_recording};

// The global scope comes first: a program that is linked with the agent holds the live copy of its flag.
static void* find_symbol(void* library, const char* name) {
  void* const global = dlsym(RTLD_DEFAULT, name);
  return global != NULL || library == NULL ? global : dlsym(library, name);
}

const char* agent_find(const char* path, Agent* found) {
  void* library = NULL;
  if (find_symbol(NULL, "fleetprof_version") == NULL) {
    library = dlopen("libfleetprof.so", RTLD_NOW | RTLD_NOLOAD);
    if (library == NULL && path == NULL) return "libfleetprof.so was not found";
    if (library == NULL) library = dlopen(path, RTLD_NOW | RTLD_GLOBAL);
    if (library == NULL) return dlerror();
  }
#define BIND(name)                                        \
  found->name = find_symbol(library, "fleetprof_" #name); \
  if (found->name == NULL) return "this process's libfleetprof.so is another version, and lacks fleetprof_" #name
  BIND(recording_flag);
  BIND(record);
  BIND(record_scope);
  BIND(end_recorded);
  BIND(set_label);
  BIND(session_active);
  BIND(version);
  BIND(start);
  BIND(stop);
  BIND(save);
  BIND(last_error);
  BIND(last_saved);
#undef BIND
  return NULL;
}
