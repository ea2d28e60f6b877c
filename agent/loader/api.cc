// What libfleetprof.so exports, and its constructor and destructor.
//
// A process may load this library twice, say by LD_PRELOAD and from a wheel. The first copy is then the agent, and the
// others pass every call on to it.

#include <dlfcn.h>
#include <pthread.h>

#include <algorithm>
#include <cerrno>
#include <cstring>
#include <string>

#include "agent/loader/agent.h"
#include "agent/loader/switches.h"
#include "agent/out_of_memory/survive.h"
#include "local/version.h"

extern "C" {
int fleetprof_recording_flag = 0;

// The exported name means the first definition that the dynamic linker finds. This always means ours.
[[gnu::alias("fleetprof_recording_flag"), gnu::visibility("hidden")]] extern int own_recording_flag;
}

namespace fleetprof::loader {
namespace {

// What one copy offers the others. Copies may be of different versions, so members are only ever added at the end.
struct Calls {
  size_t size;
  abi::EventCalls events;
  void (*mirror_flag)(int* flag);
  void (*set_label)(const char* key, const char* value);
  int (*session_active)();
  int (*start)(const fleetprof_options* options);
  int (*stop)();
  int (*save)(const char* logdir);
  const char* (*last_error)();
  const char* (*last_saved)();
};

thread_local std::string last_error;
thread_local std::string last_saved;
// In place of last_error. A thread's first use of that allocates, and glibc aborts if that fails.
constinit thread_local bool is_out_of_memory = false;

// Makes one of the calls that block. A thread that is cancelled meanwhile must not unwind through the engine.
template <typename Call>
int CallEngine(std::string* success, Call call) {
  StartAgent();
  const int error = errno;
  int cancellable = 0;
  pthread_setcancelstate(PTHREAD_CANCEL_DISABLE, &cancellable);
  int code = FLEETPROF_FAILED;
  const auto answer = [&] {
    last_error.clear();
    const local::Parsed<const abi::EngineCalls*> engine = Engine();
    std::string text = engine.error;
    auto take = [&](const char* given) { is_out_of_memory = !agent::Survives([&] { text = given; }); };
    if (engine) code = call(*engine.value, abi::TextSink::Of(take));
    if (std::string* const result = code == FLEETPROF_OK ? success : &last_error) *result = std::move(text);
  };
  is_out_of_memory = false;
  if (!agent::PrepareToSurvive() || !agent::Survives(answer)) is_out_of_memory = true;
  pthread_setcancelstate(cancellable, nullptr);
  errno = error;
  return code;
}

int Start(const fleetprof_options* given) {
  fleetprof_options options{};
  if (given != nullptr && given->struct_size < sizeof options.struct_size) {
    const auto explain = [] { last_error = "struct_size is not set. Begin with FLEETPROF_OPTIONS_INIT"; };
    is_out_of_memory = !agent::PrepareToSurvive() || !agent::Survives(explain);
    return FLEETPROF_INVALID;
  }
  if (given != nullptr) std::memcpy(&options, given, std::min(given->struct_size, sizeof options));
  return CallEngine(nullptr,
                    [&](const abi::EngineCalls& engine, abi::TextSink sink) { return engine.start(&options, sink); });
}

// Acquire: the engine was set up before its calls were published.
const abi::EventCalls& Events() { return *event_calls.load(std::memory_order_acquire); }

constexpr Calls kOwnCalls = {
    .size = sizeof(Calls),
    .events = {.record = [](auto... arguments) { return Events().record(arguments...); },
               .record_scope = [](auto... arguments) { return Events().record_scope(arguments...); },
               .end = [](fleetprof_range range) { Events().end(range); }},
    .mirror_flag = MirrorFlag,
    .set_label =
        [](const char* key, const char* value) {
          StartAgent();
          SetLabel(key, value);
        },
    .session_active = [] { return session_active.load(std::memory_order_relaxed) ? 1 : 0; },
    .start = Start,
    .stop =
        [] {
          return CallEngine(nullptr,
                            [](const abi::EngineCalls& engine, abi::TextSink sink) { return engine.stop(sink); });
        },
    .save =
        [](const char* logdir) {
          return CallEngine(&last_saved, [&](const abi::EngineCalls& engine, abi::TextSink sink) {
            return engine.save(logdir, sink);
          });
        },
    .last_error = [] { return is_out_of_memory ? agent::kOutOfMemory : last_error.c_str(); },
    .last_saved = [] { return last_saved.c_str(); },
};

const Calls* calls = &kOwnCalls;

[[gnu::constructor]] void OnLoad() {
  // Of the libraries with one soname, this finds the first that was loaded.
  void* const first = dlopen("libfleetprof.so", RTLD_LAZY | RTLD_NOLOAD);
  void* const entry = first != nullptr ? dlsym(first, "fleetprof_internal_calls") : nullptr;
  if (entry != nullptr) calls = static_cast<const Calls*>(reinterpret_cast<const void* (*)()>(entry)());
  calls->mirror_flag(&own_recording_flag);
  if (calls == &kOwnCalls) return StartAgent();
  event_calls.store(&calls->events);
  calls->mirror_flag(&fleetprof_recording_flag);
}

// This runs after the application's exit handlers, so their events are in the trace too.
[[gnu::destructor]] void OnExit() { FinishAgent(); }

}  // namespace
}  // namespace fleetprof::loader

using fleetprof::loader::calls;
using fleetprof::loader::Events;

extern "C" {

FLEETPROF_API const void* fleetprof_internal_calls() { return &fleetprof::loader::kOwnCalls; }

fleetprof_range fleetprof_record(int kind, const char* name, size_t name_size, const fleetprof_arg* args,
                                 size_t arg_count) {
  return Events().record(kind, name, name_size, args, arg_count);
}

fleetprof_range fleetprof_record_scope(const char* name, size_t name_size) {
  return Events().record_scope(name, name_size);
}
void fleetprof_end_recorded(fleetprof_range range) { Events().end(range); }
void fleetprof_set_label(const char* key, const char* value) { calls->set_label(key, value); }
int fleetprof_session_active() { return calls->session_active(); }
const char* fleetprof_version() { return fleetprof::kVersion; }
int fleetprof_start(const fleetprof_options* options) { return calls->start(options); }
int fleetprof_stop() { return calls->stop(); }
int fleetprof_save(const char* logdir) { return calls->save(logdir); }
const char* fleetprof_last_error() { return calls->last_error(); }
const char* fleetprof_last_saved() { return calls->last_saved(); }

}  // extern "C"
