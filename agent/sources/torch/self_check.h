// Tries abi.h against the PyTorch in the process, with callbacks that only the calling thread sees. One at a time.
#ifndef FLEETPROF_AGENT_SOURCES_TORCH_SELF_CHECK_H_
#define FLEETPROF_AGENT_SOURCES_TORCH_SELF_CHECK_H_

#include "absl/status/status.h"
#include "absl/status/statusor.h"
#include "agent/sources/torch/abi.h"
#include "agent/sources/torch/inputs.h"

namespace fleetprof::agent::torch {

// Whether callbacks are called as described. It runs no operator, so PyTorch's constructors need not have finished.
absl::Status CheckCallbacks(const Abi& abi);

// Clones a tensor that has no elements, and looks for it among the operator's inputs.
absl::StatusOr<Layout> FindLayout(const Abi& abi);

}  // namespace fleetprof::agent::torch

#endif  // FLEETPROF_AGENT_SOURCES_TORCH_SELF_CHECK_H_
