// The rings that earlier processes in this one's place have left, as sessions that are stopped.
//
// A predecessor had the same job or command and the same TCP address, and ended before this process began. A forked
// child has none: its parent speaks for both. Nothing is held between calls. Thread-safe.
#ifndef FLEETPROF_AGENT_SESSION_PREDECESSORS_H_
#define FLEETPROF_AGENT_SESSION_PREDECESSORS_H_

#include <filesystem>
#include <memory>
#include <string_view>
#include <vector>

#include "agent/session/capture.h"
#include "agent/session/core.h"

namespace fleetprof::agent {

// Whether an id is of the form that a predecessor's has.
bool IsPredecessorsId(std::string_view id);

// The oldest first.
std::vector<trace::Trigger> ListPredecessors(Core& core);

// The same id gives the same trace each time.
absl::StatusOr<std::shared_ptr<const Trace>> LoadPredecessor(Core& core, std::string_view id);

void RemovePredecessor(Core& core, std::string_view id);

// Reads a dead process's file into this one, if its memory limit has room.
absl::StatusOr<std::shared_ptr<const Trace>> LoadDeadRing(Core& core, const std::filesystem::path& file,
                                                          const trace::Trigger* trigger = nullptr);

}  // namespace fleetprof::agent

#endif  // FLEETPROF_AGENT_SESSION_PREDECESSORS_H_
