// Once PyPI's `nvtx` has found a tool, it keeps some hundreds of bytes for each message that it has ever seen. A server
// whose messages have requests' ids in them would then leak, only because the agent is there.
#ifndef FLEETPROF_AGENT_SOURCES_NVTX_PYTHON_CACHES_H_
#define FLEETPROF_AGENT_SOURCES_NVTX_PYTHON_CACHES_H_

namespace fleetprof::agent::nvtx {

// Call it for each string that is registered, on any thread. Now and then it has Python's main thread empty those
// caches.
void BoundPythonsCaches();

}  // namespace fleetprof::agent::nvtx

#endif  // FLEETPROF_AGENT_SOURCES_NVTX_PYTHON_CACHES_H_
