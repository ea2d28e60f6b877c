// Takes the place of a few glibc calls inside the private libraries, so that they cannot meddle with their host.
// privatize.py points those libraries' references here.

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

// A host's GRPC_* and OPENSSL_* settings are meant for its own copies. Ours read FLEETPROF_GRPC_* and
// FLEETPROF_OPENSSL_* instead.
char* fleetprof_isolated_getenv(const char* name) {
  if (strncmp(name, "GRPC_", 5) != 0 && strncmp(name, "OPENSSL_", 8) != 0) return getenv(name);
  char own[128];
  const int size = snprintf(own, sizeof own, "FLEETPROF_%s", name);
  return size > 0 && (size_t)size < sizeof own ? getenv(own) : NULL;
}

// Fork handlers would run on the host's threads and close descriptors by number in the host's table. A forked child
// never uses its parent's gRPC, so none are needed.
int fleetprof_isolated_register_atfork(void) { return 0; }

// The agent's threads run until the process is gone, so the static objects that they use must never be destroyed.
int fleetprof_isolated_cxa_atexit(void) { return 0; }

// A thread then keeps the name of the one that started it, by which users and the loader know that it is the agent's.
int fleetprof_isolated_setname(void) { return 0; }
