// Asks a Python program now and then for what only it knows: its rank in torch.distributed, and whether it is a worker
// of a serving engine. Both come to be some time after PyTorch has loaded.
//
// Thread-safe, and never destroyed once it has been polled.
#ifndef FLEETPROF_AGENT_SOURCES_TORCH_SURVEY_H_
#define FLEETPROF_AGENT_SOURCES_TORCH_SURVEY_H_

#include <atomic>
#include <chrono>
#include <cstdint>
#include <memory>
#include <optional>

#include "agent/sources/cpython/api.h"
#include "agent/sources/cpython/gil_runner.h"

namespace fleetprof::agent::torch {

// The code of the function through which an engine's worker runs each batch, if the process has one. Needs the GIL.
cpython::Ref FindEngineStep(const cpython::Api& python);

class Survey {
 public:
  explicit Survey(ForkGate& fork_gate) : fork_gate_(fork_gate) {}

  // For the thread that attaches. It asks ever more rarely, and not at all once it knows the rank.
  void Poll();
  void Restart() { began_.reset(); }

  // In the default process group, if that has more than one member.
  std::optional<int64_t> rank() const {
    const int64_t rank = rank_.load();
    return rank >= 0 ? std::optional(rank) : std::nullopt;
  }
  bool has_engine() const { return has_engine_.load(); }

  void AfterFork();

 private:
  using Clock = std::chrono::steady_clock;

  void Ask();

  ForkGate& fork_gate_;
  std::unique_ptr<const cpython::Api> python_;
  std::unique_ptr<cpython::GilRunner> runner_;
  std::optional<Clock::time_point> began_;
  Clock::time_point next_;
  std::atomic<int64_t> rank_ = -1;
  std::atomic<bool> has_engine_ = false;
};

}  // namespace fleetprof::agent::torch

#endif  // FLEETPROF_AGENT_SOURCES_TORCH_SURVEY_H_
