// What the kernel tells of this process's threads. Nothing here stops a thread or sends it a signal.
#ifndef FLEETPROF_AGENT_SOURCES_THREADS_TASKS_H_
#define FLEETPROF_AGENT_SOURCES_THREADS_TASKS_H_

#include <sys/types.h>

#include <cstddef>
#include <cstdint>
#include <optional>
#include <vector>

#include "trace/threads_report.h"

namespace fleetprof::agent::threads {

// In rising order. Empty without /proc.
std::vector<pid_t> ListThreads();

// These three open no descriptor.
size_t CountThreads();
int64_t ProcessCpuNanos();
std::optional<int64_t> ThreadCpuNanos(pid_t thread);  // Empty if it has ended. 0 is the caller.

// Its id, its name, and what it waits for. Empty if it has ended.
std::optional<trace::ThreadState> ReadThread(pid_t thread);

// The kernel's id of a pthread_t, or 0. Safe for any value.
pid_t ThreadIdOf(uintptr_t pthread);

}  // namespace fleetprof::agent::threads

#endif  // FLEETPROF_AGENT_SOURCES_THREADS_TASKS_H_
