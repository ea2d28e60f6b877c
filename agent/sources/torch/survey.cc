#include "agent/sources/torch/survey.h"

#include <algorithm>

namespace fleetprof::agent::torch {
namespace {

using cpython::Ref;
using std::chrono::milliseconds;

constexpr milliseconds kFirstPatience(50);
constexpr milliseconds kShortestPause(100);
constexpr milliseconds kLongestPause(30'000);

}  // namespace

Ref FindEngineStep(const cpython::Api& python) {
  // Any user of vLLM imports the wrapper, and only a worker this. Those for CPUs and XPUs derive from it.
  if (!Ref::Module(python, "vllm.v1.worker.gpu_worker")) return {python, nullptr};
  return Ref::Module(python, "vllm.v1.worker.worker_base")
      .Attribute("WorkerWrapperBase")
      .Attribute("execute_model")
      .Attribute("__code__");
}

void Survey::Poll() {
  const Clock::time_point now = Clock::now();
  const bool is_first = !began_;
  if (!is_first && (now < next_ || rank())) return;
  if (is_first) began_ = now;
  next_ = now + std::clamp<Clock::duration>((now - *began_) / 8, kShortestPause, kLongestPause);
  if (runner_ == nullptr) {
    const absl::StatusOr<cpython::Api> found = cpython::Api::Find(fork_gate_);
    if (!found.ok()) return;
    python_ = std::make_unique<cpython::Api>(*found);
    runner_ = std::make_unique<cpython::GilRunner>(*python_, fork_gate_, [this] { Ask(); }, [] {});
  }
  runner_->Run(is_first ? kFirstPatience : milliseconds(0));
}

void Survey::Ask() {
  has_engine_.store(static_cast<bool>(FindEngineStep(*python_)));
  const Ref group =
      Ref::Module(*python_, "torch.distributed.distributed_c10d").Attribute("_world").Attribute("_default_pg");
  if (group.Call("size", nullptr).Number() > 1) rank_.store(group.Call("rank", nullptr).Number());
}

void Survey::AfterFork() {
  rank_.store(-1);
  Restart();
  if (runner_ != nullptr) runner_->AfterFork();
}

}  // namespace fleetprof::agent::torch
