// The callbacks that the loader's tracing layer makes around the application's calls.
#ifndef FLEETPROF_AGENT_SOURCES_LEVEL_ZERO_HOOKS_H_
#define FLEETPROF_AGENT_SOURCES_LEVEL_ZERO_HOOKS_H_

#include <pthread.h>

#include <atomic>

#include "agent/sources/level_zero/tracer.h"
#include "agent/sources/per_thread.h"

namespace fleetprof::agent::level_zero {

// The callbacks' argument. Never destroyed.
struct Hooks {
  struct Thread {
    Thread();

    const uint32_t id;
    int64_t call_start = 0;
    Change change;
  };

  Hooks(const Api& api, Recorder& recorder, DeviceLog& log) : log(log), tracer(api, recorder, log) {}

  // The calling thread, or null if its calls are to be ignored. The layer hides from us the calls that we make inside a
  // callback, but not those of the source's own thread.
  Thread* ThisThread() {
    return is_forked || own_thread.load(std::memory_order_relaxed) == pthread_self() ? nullptr : threads.Get();
  }

  DeviceLog& log;
  Tracer tracer;
  PerThread<Thread> threads;
  std::atomic<pthread_t> own_thread = 0;
  std::atomic<bool> records_calls = false;
  bool is_forked = false;
};

// Registers each callback that the loader knows of. Their argument must be a Hooks.
void Register(const Api& api, zel_tracer_handle_t tracer);

}  // namespace fleetprof::agent::level_zero

#endif  // FLEETPROF_AGENT_SOURCES_LEVEL_ZERO_HOOKS_H_
