/* A whole plug-in, for the runtime of copy_engine.h. fleetprof/plugin.h is the manual.
 *
 *   FLEETPROF_PLUGINS=$PWD/libcopy_engine.so fleetprof run --listen 9012 -- ./copy_engine &
 *   fleetprof capture 127.0.0.1:9012 --duration 1s --logdir logs
 */
#include "fleetprof/plugin.h"

#include <dlfcn.h>
#include <stdio.h>

#include "copy_engine.h"

static const fleetprof_plugin_host* agent;
static void (*set_observer)(engine_observer observer);

/* The same correlation id links the work to its call, and so to the scope and the step around that. */
static void OnJob(const engine_job* job) {
  const fleetprof_device_record call = {.kind = FLEETPROF_RECORD_CALL,
                                        .name = "engine_copy",
                                        .start = job->call_start,
                                        .end = job->call_end,
                                        .correlation = job->id,
                                        .queue = job->thread};
  const fleetprof_device_record copy = {
      .kind = FLEETPROF_RECORD_COPY, .start = job->start, .end = job->end, .correlation = job->id, .bytes = job->bytes};
  agent->emit(agent, &call); /* The agent leaves it out of a light capture. */
  agent->emit(agent, &copy);
}

static int Start(fleetprof_plugin_call* call) {
  /* With no file to load, this finds only a runtime that the program has loaded by itself. */
  void* const runtime = agent->open_library(agent, "engine_set_observer", NULL);
  if (runtime == NULL) {
    snprintf(call->message, sizeof call->message, "the copy engine is not loaded");
    return FLEETPROF_PLUGIN_ABSENT;
  }
  const fleetprof_device_info engine = {.vendor = "Example", .name = "Copy engine", .cores = 1};
  agent->describe(agent, 0, &engine);
  *(void**)&set_observer = dlsym(runtime, "engine_set_observer");
  set_observer(OnJob);
  return FLEETPROF_PLUGIN_OK;
}

/* This runtime holds nothing back. One that fills buffers would be told to return them here. */
static int Flush(fleetprof_plugin_call* call) {
  (void)call;
  return FLEETPROF_PLUGIN_OK;
}

static void Stop(void) { set_observer(NULL); }

const fleetprof_plugin* fleetprof_open_plugin(const fleetprof_plugin_host* host) {
  static const fleetprof_plugin plugin = {.version = FLEETPROF_PLUGIN_VERSION,
                                          .struct_size = sizeof plugin,
                                          .description = "the example's copy engine",
                                          .start = Start,
                                          .flush = Flush,
                                          .stop = Stop};
  agent = host;
  return &plugin;
}
