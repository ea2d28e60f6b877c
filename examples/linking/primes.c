// Counts primes, and records itself doing so: primes LOGDIR
#include <fleetprof/fleetprof.h>
#include <stdio.h>

static int is_prime(int number) {
  for (int divisor = 2; divisor * divisor <= number; ++divisor) {
    if (number % divisor == 0) return 0;
  }
  return 1;
}

static int fail(void) {
  fprintf(stderr, "%s\n", fleetprof_last_error());
  return 1;
}

int main(int argc, char** argv) {
  if (fleetprof_start(NULL) != FLEETPROF_OK) return fail();

  const fleetprof_range range = fleetprof_begin("count primes");
  int count = 0;
  for (int number = 2; number < 100000; ++number) count += is_prime(number);
  fleetprof_end(range);

  if (fleetprof_save(argc > 1 ? argv[1] : "logs") != FLEETPROF_OK) return fail();
  printf("%d primes. The trace is in %s\n", count, fleetprof_last_saved());
  return 0;
}
