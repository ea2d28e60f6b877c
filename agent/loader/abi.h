// How the agent's three libraries call each other.
//
//   libfleetprof.so   the loader: the C API, the sockets, fork and exit. Always there, and needs only glibc
//   libengine.so      recorder, sessions and sources. Loaded for the first recording or connection
//   libservice.so     gRPC. Loaded for the first connection
//
// The loader has its own C++ library, so only plain data crosses. None of this is public: each library checks that
// the loader is of its own version, and returns null if it is not, or with errno ENOMEM if it runs out of memory. No
// exception crosses these calls. The service calls the engine through agent::Control, which may throw std::bad_alloc.
#ifndef FLEETPROF_AGENT_LOADER_ABI_H_
#define FLEETPROF_AGENT_LOADER_ABI_H_

#include <cstddef>

#include "fleetprof/fleetprof.h"

namespace fleetprof::abi {

// Receives a text, which is valid only during the call.
struct TextSink {
  // `function` must outlive the sink.
  template <typename Function>
  static TextSink Of(Function& function) {
    return {[](void* context, const char* text) { (*static_cast<Function*>(context))(text); }, &function};
  }

  void (*take)(void* context, const char* text);
  void* context;

  void operator()(const char* text) const { take(context, text); }
};

// agent/session/host.h documents these.
struct LoaderCalls {
  bool (*start_thread)(const char* name, void (*body)(void*), void* argument);
  void (*take_private_descriptors)();
  void (*at_exit)(void (*handler)(void*), void* argument);
  void (*lock_fork)();
  void (*unlock_fork)();
  void (*set_annotating)(bool annotating);
  void (*set_session_active)(bool active);
  void (*labels)(TextSink keys_and_values);
  const char* (*variable)(const char* name);
  const char* (*runtime_folder)();
  const char* (*private_folder)();
  const char* (*key)();
  void (*warn)(const char* message);
};

struct EventCalls {
  fleetprof_range (*record)(int kind, const char* name, size_t name_size, const fleetprof_arg* args, size_t arg_count);
  fleetprof_range (*record_scope)(const char* name, size_t name_size);
  void (*end)(fleetprof_range range);
};

struct EngineCalls {
  EventCalls events;

  // These return FLEETPROF_OK or another code of fleetprof.h. The sink gets the error, or the folder that was saved.
  int (*start)(const fleetprof_options* options, TextSink result);
  int (*stop)(TextSink result);
  int (*save)(const char* logdir, TextSink result);

  // FLEETPROF_OUTPUT and FLEETPROF_FLIGHT_RECORDER. These warn of their own failures.
  void (*begin_whole_run)(const char* logdir, TextSink run_name);
  void (*begin_flight_recorder)();
  void (*at_exit)();

  // Called inside fork, in the child. It starts threads only if the child is to have an agent. False if it ran out
  // of memory: then only `events` may be called again.
  bool (*after_fork)(bool follow);

  // The agent::Control, for the service.
  void* (*control)();
};

struct ServiceSetup {
  void* control;
  const char* runtime_folder;
  const char* key;
  const char* listen;  // The address that it shares with its neighbours, or "".
  void (*warn)(const char* message);
};

// Takes over a connected socket.
using Serve = void (*)(int fd);

using OpenEngine = const EngineCalls*(const char* version, const LoaderCalls* loader);
using OpenService = Serve(const char* version, const ServiceSetup* setup);

}  // namespace fleetprof::abi

extern "C" {
FLEETPROF_API fleetprof::abi::OpenEngine fleetprof_open_engine;
FLEETPROF_API fleetprof::abi::OpenService fleetprof_open_service;
}

#endif  // FLEETPROF_AGENT_LOADER_ABI_H_
