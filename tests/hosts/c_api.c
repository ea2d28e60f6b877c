/* Uses all of the C API, and checks what its calls return. Saves a trace under the folder that it is given. */
#include <errno.h>
#include <math.h>
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>

#include "fleetprof/fleetprof.h"

static void Check(int holds, int line) {
  if (holds) return;
  fprintf(stderr, "line %d: %s\n", line, fleetprof_last_error());
  exit(1);
}
#define CHECK(condition) Check(condition, __LINE__)

static void* TakeOver(void* request) {
  fleetprof_flow_in("hand-off", 42);
  fleetprof_end(*(fleetprof_range*)request);
  return NULL;
}

static void Annotate(void) {
  const fleetprof_arg args[] = {fleetprof_int("int", -1), fleetprof_uint("uint", UINT64_MAX),
                                fleetprof_double("double", 0.25), fleetprof_string("string", "caf\xC3\xA9")};
  errno = EDOM;
  const fleetprof_range step = fleetprof_begin_step("step", 7);
  CHECK(errno == EDOM);
  fleetprof_end(fleetprof_begin("plain"));
  fleetprof_end(fleetprof_begin_args("typed", args, 4));
  fleetprof_instant("instant", NULL, 0);
  fleetprof_trigger("trigger");
  fleetprof_counter("depth", 3);
  fleetprof_range request = fleetprof_begin_async("request", NULL, 0);
  fleetprof_flow_out("hand-off", 42);
  pthread_t thread;
  CHECK(pthread_create(&thread, NULL, TakeOver, &request) == 0 && pthread_join(thread, NULL) == 0);
  fleetprof_end(step);

  fleetprof_instant(NULL, NULL, 0);
  fleetprof_counter("rejected", NAN);
  fleetprof_event(99, "rejected", NULL, 0);
  fleetprof_event(FLEETPROF_KIND_STEP, "rejected", NULL, 0);
}

int main(int argc, char** argv) {
  CHECK(argc == 2);
  Annotate();
  CHECK(!fleetprof_recording() && !fleetprof_session_active());
  CHECK(fleetprof_stop() == FLEETPROF_NO_SESSION && fleetprof_save(argv[1]) == FLEETPROF_NO_SESSION);

  fleetprof_options options = FLEETPROF_OPTIONS_INIT;
  options.sources = "anotations";
  CHECK(fleetprof_start(&options) == FLEETPROF_INVALID && strstr(fleetprof_last_error(), "annotations, torch"));
  CHECK(fleetprof_start(NULL) == FLEETPROF_OK && fleetprof_recording() && fleetprof_session_active());
  CHECK(fleetprof_start(NULL) == FLEETPROF_BUSY && strstr(fleetprof_last_error(), "the program itself"));
  fleetprof_set_label("model", "tiny");
  fleetprof_set_label("removed", "soon");
  fleetprof_set_label("removed", NULL);
  Annotate();
  const fleetprof_range open = fleetprof_begin("open at stop");
  CHECK(fleetprof_stop() == FLEETPROF_OK && !fleetprof_recording() && !fleetprof_session_active());
  fleetprof_end(open);

  CHECK(fleetprof_start(NULL) == FLEETPROF_BUSY);
  CHECK(fleetprof_save("/proc/none") == FLEETPROF_FAILED && strstr(fleetprof_last_error(), "/proc/none"));
  CHECK(fleetprof_save(argv[1]) == FLEETPROF_OK && *fleetprof_last_error() == '\0');
  fleetprof_end(open);
  puts(fleetprof_last_saved());
  return 0;
}
