// How a source describes an event to the recorder.
#ifndef FLEETPROF_AGENT_RECORDER_EVENT_H_
#define FLEETPROF_AGENT_RECORDER_EVENT_H_

#include <cstddef>
#include <cstdint>

#include "fleetprof/fleetprof.h"
#include "local/source_names.h"

namespace fleetprof::agent {

// fleetprof.h describes the kinds, and the first argument that some of them need.
enum class EventKind : uint8_t {
  kScope = FLEETPROF_KIND_SCOPE,
  kAsync = FLEETPROF_KIND_ASYNC,
  kStep = FLEETPROF_KIND_STEP,
  kInstant = FLEETPROF_KIND_INSTANT,
  kCounter = FLEETPROF_KIND_COUNTER,
  kFlowOut = FLEETPROF_KIND_FLOW_OUT,
  kFlowIn = FLEETPROF_KIND_FLOW_IN,
  kKey,  // No event: the name of an argument.
};

constexpr bool IsRange(EventKind kind) { return kind <= EventKind::kStep; }

// What a scope or an async range stands for.
enum class Role : uint8_t {
  kPlain,
  kOperator,       // A framework's operator, which XProf counts in its op stats.
  kCollective,     // An operator that communicates with other ranks.
  kOptimizerStep,  // An inferred step, from the end of one optimizer call to the end of the next.
  kModuleStep,     // An inferred step: a call of the outermost module.
};

struct EventClass {
  SourceId source = SourceId::kAnnotations;
  EventKind kind = EventKind::kScope;
  Role role = Role::kPlain;
};

// Where steps come from. A trace has the steps of one origin: the last of these that it has any of.
enum class StepOrigin : uint8_t { kNone, kModule, kOptimizer, kApi, kScope };
inline constexpr size_t kStepOriginCount = 5;

// The origin of an event whose name is not the chosen step scope.
constexpr StepOrigin StepOriginOf(EventClass type) {
  if (type.kind == EventKind::kStep) return StepOrigin::kApi;
  if (type.role == Role::kOptimizerStep) return StepOrigin::kOptimizer;
  return type.role == Role::kModuleStep ? StepOrigin::kModule : StepOrigin::kNone;
}

// An open range, or all zeros.
using Range = fleetprof_range;

// Longer texts and further arguments are cut, and the event is counted as truncated.
inline constexpr size_t kMaxNameBytes = 4096;
inline constexpr size_t kMaxKeyBytes = 128;
inline constexpr size_t kMaxValueBytes = 1024;
inline constexpr size_t kMaxArgs = 16;

// A set of sources, with a bit for each SourceId.
using SourceSet = uint16_t;
static_assert(kSourceCount <= 16);

constexpr SourceSet Bit(SourceId source) { return static_cast<SourceSet>(1U << static_cast<unsigned>(source)); }

}  // namespace fleetprof::agent

#endif  // FLEETPROF_AGENT_RECORDER_EVENT_H_
