// The CRC-32C that guards each piece of a trace on its way from the agent.
#ifndef FLEETPROF_TRACE_CHECKSUM_H_
#define FLEETPROF_TRACE_CHECKSUM_H_

#include <cstdint>
#include <string_view>

namespace fleetprof::trace {

// Equals Abseil's, which is slower: a build of it for every x86-64 processor leaves out the instruction for this.
uint32_t Crc32c(std::string_view bytes);

}  // namespace fleetprof::trace

#endif  // FLEETPROF_TRACE_CHECKSUM_H_
