// starved LOGDIR: takes all the memory that it may, calls the agent, gives the memory back, and calls it again.
#include <stdio.h>
#include <stdlib.h>
#include <sys/resource.h>
#include <sys/types.h>
#include <sys/wait.h>
#include <unistd.h>

#include "fleetprof/fleetprof.h"

static struct rlimit usual;
static void** taken = NULL;

static void Starve(void) {
  getrlimit(RLIMIT_AS, &usual);
  const struct rlimit none = {0, usual.rlim_max};
  setrlimit(RLIMIT_AS, &none);
  // Each small size has free blocks of its own.
  for (size_t size = 4096; size >= sizeof(void*); size -= sizeof(void*)) {
    for (void** block; (block = malloc(size)) != NULL; taken = block) *block = taken;
  }
}

static void Relent(void) {
  setrlimit(RLIMIT_AS, &usual);
  while (taken != NULL) {
    void** const next = *taken;
    free(taken);
    taken = next;
  }
}

static void Tell(const char* call, int code) {
  printf("%s: %s\n", call, code == FLEETPROF_OK ? "ok" : fleetprof_last_error());
}

static int Fork(void) {
  int status = -1;
  const pid_t child = fork();
  if (child == 0) _exit(fleetprof_start(NULL) == FLEETPROF_FAILED ? 0 : 1);
  waitpid(child, &status, 0);
  return status;
}

int main(int argc, char** argv) {
  if (argc != 2) return 2;
  setvbuf(stdout, NULL, _IONBF, 0);
  Starve();
  Tell("start", fleetprof_start(NULL));
  Relent();

  Tell("start", fleetprof_start(NULL));
  fleetprof_end(fleetprof_begin("before"));
  Starve();
  fleetprof_end(fleetprof_begin("starved"));
  fleetprof_set_label("team", "a name that is too long to fit in place");
  Tell("save", fleetprof_save(argv[1]));
  printf("child: %d\n", Fork());
  Relent();
  Tell("save", fleetprof_save(argv[1]));
  return 0;
}
