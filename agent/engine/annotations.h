// The source `annotations`: events that the program records through fleetprof.h.
#ifndef FLEETPROF_AGENT_ENGINE_ANNOTATIONS_H_
#define FLEETPROF_AGENT_ENGINE_ANNOTATIONS_H_

#include <cmath>
#include <string_view>

#include "agent/recorder/recorder.h"

namespace fleetprof::agent {

inline std::string_view NameOrNothing(const char* name, size_t size) {
  return name != nullptr ? std::string_view(name, size) : std::string_view("");
}

// Whether the kind exists, and has the first argument that it needs.
inline bool IsWellFormed(int kind, const fleetprof_arg* args, size_t arg_count) {
  const auto leads_with = [&](uint32_t type) { return arg_count > 0 && args->key != nullptr && args->type == type; };
  if (args == nullptr && arg_count > 0) return false;
  switch (kind) {
    case FLEETPROF_KIND_SCOPE:
    case FLEETPROF_KIND_ASYNC:
    case FLEETPROF_KIND_INSTANT:
      return true;
    case FLEETPROF_KIND_STEP:
      return leads_with(FLEETPROF_INT);
    case FLEETPROF_KIND_COUNTER:
      return leads_with(FLEETPROF_DOUBLE) && std::isfinite(args->value.d);
    case FLEETPROF_KIND_FLOW_OUT:
    case FLEETPROF_KIND_FLOW_IN:
      return leads_with(FLEETPROF_UINT);
    default:
      return false;
  }
}

inline Range Annotate(Recorder& recorder, int kind, std::string_view name, const fleetprof_arg* args,
                      size_t arg_count) {
  if (IsWellFormed(kind, args, arg_count)) [[likely]] {
    return recorder.Record({SourceId::kAnnotations, static_cast<EventKind>(kind)}, name, {args, arg_count});
  }
  recorder.Count(SourceId::kAnnotations, Loss::kRejected);
  return {};
}

}  // namespace fleetprof::agent

#endif  // FLEETPROF_AGENT_ENGINE_ANNOTATIONS_H_
