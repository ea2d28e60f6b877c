// The two ways that CPython has of telling us about calls. Everything here needs the GIL.
#ifndef FLEETPROF_AGENT_SOURCES_CPYTHON_CALL_HOOK_H_
#define FLEETPROF_AGENT_SOURCES_CPYTHON_CALL_HOOK_H_

#include <memory>

#include "absl/status/status.h"
#include "agent/sources/cpython/api.h"

namespace fleetprof::agent::cpython {

// A generator or a coroutine enters each time that it resumes, and leaves each time that it yields.
class CallSink {
 public:
  virtual ~CallSink() = default;
  virtual void OnEnter(Object* code) = 0;
  virtual void OnLeave(Object* code) = 0;
};

struct CallInterest {
  bool every_call = false;
  Object* code = nullptr;  // A plain function whose calls are wanted in any case. The caller keeps it alive.
};

// The sink may hear of more calls than were asked for. A process has one CallHook, which is never destroyed.
class CallHook {
 public:
  virtual ~CallHook() = default;

  // With no interest, leaves the interpreter as it was found.
  virtual absl::Status Set(CallInterest interest) = 0;

  // Whether the last Set left out a thread because another profiler has it.
  virtual bool skipped_threads() const { return false; }
};

// sys.monitoring, from 3.12. It covers every thread and shares the interpreter with other tools.
std::unique_ptr<CallHook> MakeMonitoringHook(const Api& python, CallSink& sink);

// Each thread's profile function, before 3.12. It slows all calls, so it is installed only for `every_call`. A thread
// that `threading` did not start is covered from the next Set.
std::unique_ptr<CallHook> MakeProfileHook(const Api& python, CallSink& sink);

}  // namespace fleetprof::agent::cpython

#endif  // FLEETPROF_AGENT_SOURCES_CPYTHON_CALL_HOOK_H_
