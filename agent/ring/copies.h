// Builds a Snapshot of a ring's past out of copies of its chunks.
#ifndef FLEETPROF_AGENT_RING_COPIES_H_
#define FLEETPROF_AGENT_RING_COPIES_H_

#include "absl/status/statusor.h"
#include "agent/recorder/recorder.h"

namespace fleetprof::agent {

// Copies what is committed. The writer may go on appending, and ranges ending.
void CopyChunk(char* from, char* to);

long double NanosPerTick(const Anchor& first, const Anchor& last);

// The instant at which the clock showed `ticks`, or at which it was `unix_ns`, going by the rate between two readings.
Anchor AnchorAtTicks(const Anchor& first, const Anchor& last, uint64_t ticks);
Anchor AnchorAtTime(const Anchor& first, const Anchor& last, int64_t unix_ns);

// Gives the snapshot room for `count` chunks, and returns the first. Pages are touched only as they are used.
absl::StatusOr<char*> MakeRoom(Snapshot& snapshot, size_t count);

// Lists a chunk or a device's buffer, which is in that room.
void AddCopy(Snapshot& snapshot, char* copy);

}  // namespace fleetprof::agent

#endif  // FLEETPROF_AGENT_RING_COPIES_H_
