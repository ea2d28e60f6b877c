/* Forks while another thread keeps making threads, and prints how many children did not exit cleanly.
 *
 *   forks_amid_threads SMALL.so LARGE.so
 *
 * Each library has thread-local storage. As glibc reuses a stack, it frees the small block with no lock, and then waits
 * for a lock that the fork holds. A thread that took that stack in the child would free the small block again. */
#include <dlfcn.h>
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/wait.h>
#include <unistd.h>

#include "fleetprof/fleetprof.h"

enum { kLibraries = 2, kForks = 500, kMoreThanMallocCaches = 9 };

static void* libraries[kLibraries];

static void* Touch(void* unused) {
  for (int i = 0; i < kLibraries; ++i) {
    if (dlsym(libraries[i], "storage") == NULL) abort();
  }
  return unused;
}

static void* MakeThreads(void* unused) {
  pthread_t thread;
  while (pthread_create(&thread, NULL, Touch, NULL) == 0) pthread_join(thread, NULL);
  return unused;
}

/* With this thread's cache of small blocks full, malloc notices one that is freed twice. */
static void FillCache(void) {
  void* volatile blocks[kMoreThanMallocCaches];
  for (int i = 0; i < kMoreThanMallocCaches; ++i) blocks[i] = malloc(16);
  for (int i = 0; i < kMoreThanMallocCaches; ++i) free(blocks[i]);
}

int main(int argc, char** argv) {
  if (argc != 1 + kLibraries) return 2;
  for (int i = 0; i < kLibraries; ++i) libraries[i] = dlopen(argv[1 + i], RTLD_NOW);
  pthread_t maker;
  if (pthread_create(&maker, NULL, MakeThreads, NULL) != 0) return 2;
  int broken = 0;
  for (int i = 0; i < kForks; ++i) {
    FillCache();
    if (fork() == 0) _exit(0);
    int status = 1;
    wait(&status);
    broken += status != 0;
  }
  printf("%d broken under %s\n", broken, fleetprof_version());
  fflush(stdout);
  _exit(0);
}
