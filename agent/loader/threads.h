// The agent's threads, which take none of the application's signals and do not keep its process alive.
#ifndef FLEETPROF_AGENT_LOADER_THREADS_H_
#define FLEETPROF_AGENT_LOADER_THREADS_H_

#include <cstddef>
#include <functional>

namespace fleetprof::loader {

// Starts a thread that the caller need not join, with the caller's descriptors. Its name must begin with "fleetprof-".
// The body must not throw.
bool StartThread(const char* name, std::function<void()> body);

// Tries, with threads that take the caller's signal mask and end at once.
bool CanStartThreads(size_t count);

// A process whose main thread calls pthread_exit ends with its last thread. This keeps that true, by ending it when
// only the agent's threads are left. Call it on the main thread.
void EndWithApplicationThreads();

}  // namespace fleetprof::loader

#endif  // FLEETPROF_AGENT_LOADER_THREADS_H_
