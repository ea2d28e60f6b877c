// Checks a chunk that comes from a file, before any code that trusts chunks reads it.
#ifndef FLEETPROF_AGENT_RING_CHECK_CHUNK_H_
#define FLEETPROF_AGENT_RING_CHECK_CHUNK_H_

#include <cstdint>

namespace fleetprof::agent {

struct CheckedChunk {
  bool is_torn = false;  // It has been cut before its first record that makes no sense.
  uint64_t first_ticks = ~uint64_t{0};
  uint64_t last_ticks = 0;  // Of its latest start or end. 0 if it has no event.
};

// Every time in it must lie between the two given.
CheckedChunk CheckChunk(char* memory, uint64_t earliest_ticks, uint64_t latest_ticks);

}  // namespace fleetprof::agent

#endif  // FLEETPROF_AGENT_RING_CHECK_CHUNK_H_
