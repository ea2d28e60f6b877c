// A T for each thread that asks for one, which is destroyed when that thread exits.
//
//   PerThread<Stack> stacks;
//   if (Stack* stack = stacks.Get()) ...
//
// Quicker than thread_local in a library that is loaded late, and takes none of the dynamic loader's locks.
#ifndef FLEETPROF_AGENT_SOURCES_PER_THREAD_H_
#define FLEETPROF_AGENT_SOURCES_PER_THREAD_H_

#include <pthread.h>

#include "agent/out_of_memory/survive.h"

namespace fleetprof::agent {

template <typename T>
class PerThread {
 public:
  PerThread() : has_key_(pthread_key_create(&key_, [](void* value) { delete static_cast<T*>(value); }) == 0) {}
  PerThread(const PerThread&) = delete;
  PerThread& operator=(const PerThread&) = delete;

  // Every other thread that called Get must have exited.
  ~PerThread() {
    if (!has_key_) return;
    delete static_cast<T*>(pthread_getspecific(key_));
    pthread_key_delete(key_);
  }

  // Null if the process is out of keys or of memory.
  T* Get() {
    if (!has_key_) return nullptr;
    if (void* const known = pthread_getspecific(key_)) return static_cast<T*>(known);
    T* made = nullptr;
    if (PrepareToSurvive()) Survives([&] { made = new T(); });
    if (made == nullptr || pthread_setspecific(key_, made) == 0) return made;
    delete made;
    return nullptr;
  }

 private:
  pthread_key_t key_ = 0;
  bool has_key_;
};

}  // namespace fleetprof::agent

#endif  // FLEETPROF_AGENT_SOURCES_PER_THREAD_H_
