// Keeps a failed allocation of the agent's from ending its host.
//
//   if (!Survives([&] { names.push_back(name); })) recorder.Count(source, Loss::kDropped);
//
// Catch wherever control comes in from foreign code: at the top of a thread, in a hook, in a callback. The loader is
// foreign to the other libraries, since it has a C++ runtime of its own. Whoever catches reports the loss, by a way
// that needs no memory. Destructors must not allocate, or must catch for themselves.
#ifndef FLEETPROF_AGENT_OUT_OF_MEMORY_SURVIVE_H_
#define FLEETPROF_AGENT_OUT_OF_MEMORY_SURVIVE_H_

#include <cstdlib>
#include <exception>
#include <new>

namespace fleetprof::agent {

inline constexpr char kOutOfMemory[] = "the process ran out of memory";

// Returns false if `work` was cut short for want of memory.
template <typename Work>
bool Survives(Work&& work) {
  try {
    work();
    return true;
  } catch (const std::bad_alloc&) {
    return false;
  }
}

// In a library that was loaded late, a thread's first exception needs thread-local storage, and glibc aborts if it
// cannot allocate that. This gets it while there is memory, or returns false.
inline bool PrepareToSurvive() {
  void* volatile const room = std::malloc(4096);
  if (room == nullptr) return false;
  std::free(room);
  static_cast<void>(std::current_exception());
  return true;
}

}  // namespace fleetprof::agent

#endif  // FLEETPROF_AGENT_OUT_OF_MEMORY_SURVIVE_H_
