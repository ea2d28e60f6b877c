// Reads CUPTI's activity buffers.
//
// Records carry no length and grow from release to release. So the loaded library's own walker steps from one to the
// next, and only fields that every release from 12.1 on has in the same place are read.
#ifndef FLEETPROF_AGENT_SOURCES_CUPTI_DECODER_H_
#define FLEETPROF_AGENT_SOURCES_CUPTI_DECODER_H_

#include <cstdint>
#include <memory>
#include <span>

#include "agent/device/device_source.h"
#include "agent/sources/cupti/library.h"

namespace fleetprof::agent::cupti {

// Without `trust_graph_ids`, the nodes of graphs are linked to no launch.
std::unique_ptr<DeviceDecoder> MakeDecoder(const Library& library, bool trust_graph_ids);

// The number of records in a buffer. If it is to be discarded, this frees what they own.
uint64_t CountRecords(const Library& library, std::span<char> buffer, bool is_discarded);

}  // namespace fleetprof::agent::cupti

#endif  // FLEETPROF_AGENT_SOURCES_CUPTI_DECODER_H_
