// Tells what an event is from the names that profilers and libraries give it.
#ifndef FLEETPROF_TRACE_MODEL_CLASSIFY_H_
#define FLEETPROF_TRACE_MODEL_CLASSIFY_H_

#include <optional>
#include <string_view>

#include "trace/model/symbols.h"

namespace fleetprof::trace {

// The kind that one of PyTorch's categories stands for, and the reverse.
std::optional<Kind> KindOfCategory(std::string_view category);
std::string_view CategoryOfKind(Kind kind);

// Refines `kind` by the name: a kernel of NCCL's communicates, "ProfilerStep#7" is a step, "gloo:send" a collective.
Kind RefineKind(Kind kind, std::string_view name);

// Splits "ProfilerStep#7". Any other name comes back whole, with no number.
struct StepName {
  std::string_view stem;
  std::optional<int64_t> number;
};
StepName SplitStepName(std::string_view name);

// The same for all of a kind of step. Any other event keeps its name.
inline std::string_view NameWithoutNumber(const Symbols& symbols, const Label& label) {
  const std::string_view name = symbols.text(label.name);
  return label.kind == Kind::kStep ? SplitStepName(name).stem : name;
}

// Whether a name is JAX's "$model.py:12 forward" or our "Model.forward (model.py:12)".
bool IsPythonFunction(std::string_view name);

// Whether a collective on the host only queues its work for a device, so that its length tells nothing of waiting.
bool OnlyQueues(std::string_view collective);

// Whether a call into a device's runtime may block until the device has caught up.
bool WaitsForDevice(std::string_view runtime_call);

}  // namespace fleetprof::trace

#endif  // FLEETPROF_TRACE_MODEL_CLASSIFY_H_
