// Sums a recording up by name, in one walk and in bounded memory.
#ifndef FLEETPROF_AGENT_EXPORT_DIGEST_H_
#define FLEETPROF_AGENT_EXPORT_DIGEST_H_

#include <cstdint>
#include <functional>
#include <span>

#include "agent/device/activity.h"
#include "agent/recorder/recording.h"
#include "trace/digest.h"

namespace fleetprof::agent {

// Names for which the memory has no room are counted together, as kOtherNames. Calls `pace` every few thousand events.
trace::Digest MakeDigest(const Recording& recording, std::span<const Activity> activities, uint64_t memory_bytes,
                         const std::function<void()>& pace);

inline constexpr std::string_view kOtherNames = "(other names)";

}  // namespace fleetprof::agent

#endif  // FLEETPROF_AGENT_EXPORT_DIGEST_H_
