/* Two threads that each hold the mutex that the other wants, beside a pool of idle ones: deadlock [POOL_SIZE]. */
#define _GNU_SOURCE  // NOLINT(bugprone-reserved-identifier)
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

static pthread_mutex_t mutexes[2] = {PTHREAD_MUTEX_INITIALIZER, PTHREAD_MUTEX_INITIALIZER};
static pthread_barrier_t all_hold_one;
static pthread_barrier_t never;

static void* take_both(void* first) {
  const int is_left = first == &mutexes[0];
  pthread_setname_np(pthread_self(), is_left ? "left" : "right");
  pthread_mutex_lock(first);
  pthread_barrier_wait(&all_hold_one);
  pthread_mutex_lock(&mutexes[is_left]);
  return NULL;
}

static void* idle(void* unused) {
  pthread_setname_np(pthread_self(), "pool");
  pthread_barrier_wait(&never);
  return unused;
}

int main(int argc, char** argv) {
  const unsigned pool_size = argc > 1 ? (unsigned)strtoul(argv[1], NULL, 10) : 2;
  pthread_t thread;
  pthread_attr_t small;
  pthread_attr_init(&small);
  pthread_attr_setstacksize(&small, 128 << 10);
  pthread_barrier_init(&all_hold_one, NULL, 3);
  pthread_barrier_init(&never, NULL, pool_size + 1);
  pthread_create(&thread, NULL, take_both, &mutexes[0]);
  pthread_create(&thread, NULL, take_both, &mutexes[1]);
  pthread_barrier_wait(&all_hold_one);
  for (unsigned i = 0; i < pool_size; ++i) {
    if (pthread_create(&thread, &small, idle, NULL) != 0) return 1;
  }
  usleep(500000);
  puts("ready");
  fflush(stdout);
  while (getchar() != EOF) {
  }
  return 0;
}
