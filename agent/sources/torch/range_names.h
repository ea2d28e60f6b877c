// What the names of PyTorch's ranges say about them.
#ifndef FLEETPROF_AGENT_SOURCES_TORCH_RANGE_NAMES_H_
#define FLEETPROF_AGENT_SOURCES_TORCH_RANGE_NAMES_H_

#include <string_view>

namespace fleetprof::agent::torch {

// "Optimizer.step#AdamW.step".
constexpr bool IsOptimizerStep(std::string_view name) { return name.starts_with("Optimizer.step#"); }

// "gloo:all_reduce", "nccl:send 0->1": the range of a backend's work. The `c10d::` operator that asks for the work is
// not one, so that each collective is counted once.
constexpr bool IsCollective(std::string_view name) {
  const size_t colon = name.find_first_not_of("abcdefghijklmnopqrstuvwxyz_");
  if (colon == std::string_view::npos || colon + 1 == name.size() || name[colon] != ':' || name[colon + 1] == ':') {
    return false;
  }
  const std::string_view backend = name.substr(0, colon);
  return backend == "gloo" || backend == "mpi" || backend == "ucc" || backend == "cncl" || backend.ends_with("ccl");
}

// "_C::shm_allreduce": an operator with which vLLM's workers on CPUs communicate, with no backend of PyTorch's.
constexpr bool IsCollectiveOperator(std::string_view name) { return name.starts_with("_C::shm_"); }

}  // namespace fleetprof::agent::torch

#endif  // FLEETPROF_AGENT_SOURCES_TORCH_RANGE_NAMES_H_
