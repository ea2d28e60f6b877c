/* The runtime of copy_engine.h, and a program that keeps it busy until it is stopped. */
#define _GNU_SOURCE /* NOLINT(bugprone-reserved-identifier) */
#include "copy_engine.h"

#include <pthread.h>
#include <semaphore.h>
#include <stdio.h>
#include <string.h>
#include <sys/syscall.h>
#include <time.h>
#include <unistd.h>

static _Atomic engine_observer the_observer;
static sem_t submitted;
static sem_t done;
static engine_job job;
static char from[4 << 20];
static char to[sizeof from];

static uint64_t Now(void) {
  struct timespec now;
  clock_gettime(CLOCK_MONOTONIC, &now);
  return (uint64_t)now.tv_sec * 1000000000 + (uint64_t)now.tv_nsec;
}

void engine_set_observer(engine_observer observer) { the_observer = observer; }

static void* Work(void* unused) {
  for (;;) {
    if (sem_wait(&submitted) != 0) continue;
    job.start = Now();
    memcpy(to, from, job.bytes);
    job.end = Now();
    const engine_observer observer = the_observer;
    if (observer != NULL) observer(&job);
    sem_post(&done);
  }
  return unused;
}

/* Returns at once. One job runs at a time. */
static void engine_copy(uint64_t bytes) {
  const uint64_t began = Now();
  job = (engine_job){.id = job.id + 1, .bytes = bytes, .thread = (uint64_t)syscall(SYS_gettid), .call_start = began};
  job.call_end = Now();
  sem_post(&submitted);
}

int main(void) {
  pthread_t engine = 0;
  if (sem_init(&submitted, 0, 0) != 0 || sem_init(&done, 0, 0) != 0 || pthread_create(&engine, NULL, Work, NULL) != 0)
    return 1;
  puts("ready");
  fflush(stdout);
  for (unsigned round = 0;; ++round) {
    from[0] = (char)(to[0] + 1);
    engine_copy(sizeof from >> round % 4);
    while (sem_wait(&done) != 0) continue;
    usleep(5000);
  }
}
