// The `python` source: a scope for each call of a Python function, on every thread.
#ifndef FLEETPROF_AGENT_SOURCES_PYTHON_PYTHON_SOURCE_H_
#define FLEETPROF_AGENT_SOURCES_PYTHON_PYTHON_SOURCE_H_

#include <memory>

#include "agent/sources/cpython/call_monitor.h"
#include "agent/sources/source.h"

namespace fleetprof::agent::python {

std::unique_ptr<Source> MakeSource(const SourceContext& context, std::shared_ptr<cpython::CallMonitor> monitor);

}  // namespace fleetprof::agent::python

#endif  // FLEETPROF_AGENT_SOURCES_PYTHON_PYTHON_SOURCE_H_
