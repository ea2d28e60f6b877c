// The source `threads`: what each thread is doing as a window closes, for the hang that began before it opened.
//
// It has no hook and records no event. While it is attached it reads the threads' CPU clocks a few times a second,
// which tells for how long each has not run. Source::Sample looks at their states and Python stacks.
#ifndef FLEETPROF_AGENT_SOURCES_THREADS_THREADS_SOURCE_H_
#define FLEETPROF_AGENT_SOURCES_THREADS_THREADS_SOURCE_H_

#include <memory>

#include "agent/sources/source.h"

namespace fleetprof::agent::threads {

std::unique_ptr<Source> MakeSource(const SourceContext& context);

}  // namespace fleetprof::agent::threads

#endif  // FLEETPROF_AGENT_SOURCES_THREADS_THREADS_SOURCE_H_
