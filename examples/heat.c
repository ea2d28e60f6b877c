/* A C program that profiles a part of itself, with no client: heat spreads over a plate from its hot edge.
 *
 *   heat logs && fleetprof summary logs
 */
#include <math.h>
#include <stdio.h>

#include "fleetprof/fleetprof.h"

enum { kSide = 256, kWarmUpSteps = 100, kProfiledSteps = 50 };

static double plates[2][kSide][kSide];

static void Diffuse(double from[kSide][kSide], double to[kSide][kSide]) {
  const fleetprof_arg args[] = {fleetprof_int("cells", kSide * kSide), fleetprof_string("stencil", "five-point")};
  const fleetprof_range range = fleetprof_begin_args("diffuse", args, 2);
  for (int y = 1; y < kSide - 1; ++y) {
    for (int x = 1; x < kSide - 1; ++x) {
      to[y][x] = (from[y - 1][x] + from[y + 1][x] + from[y][x - 1] + from[y][x + 1]) / 4;
    }
  }
  fleetprof_end(range);
}

static double MeasureChange(void) {
  const fleetprof_range range = fleetprof_begin("measure_change");
  double change = 0;
  for (int y = 0; y < kSide; ++y) {
    for (int x = 0; x < kSide; ++x) change += fabs(plates[0][y][x] - plates[1][y][x]);
  }
  fleetprof_end(range);
  return change;
}

static void Simulate(int first, int count) {
  for (int number = first; number < first + count; ++number) {
    const fleetprof_range step = fleetprof_begin_step("time_step", number);
    Diffuse(plates[number % 2], plates[1 - number % 2]);
    fleetprof_counter("change", MeasureChange());
    fleetprof_end(step);
  }
}

int main(int argc, char** argv) {
  if (argc != 2) {
    fputs("Usage: heat LOGDIR\n", stderr);
    return 2;
  }
  for (int x = 0; x < kSide; ++x) plates[0][0][x] = plates[1][0][x] = 100;
  Simulate(0, kWarmUpSteps);

  if (fleetprof_start(NULL) != FLEETPROF_OK) {
    fprintf(stderr, "heat: cannot profile: %s\n", fleetprof_last_error());
    return 1;
  }
  Simulate(kWarmUpSteps, kProfiledSteps);
  if (fleetprof_save(argv[1]) != FLEETPROF_OK) {
    fprintf(stderr, "heat: cannot save the profile: %s\n", fleetprof_last_error());
    return 1;
  }
  printf("Saved %s\n", fleetprof_last_saved());
  return 0;
}
