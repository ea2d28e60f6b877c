// Infers steps, for each thread, from its optimizer calls and from its outermost modules. Thread-safe.
#ifndef FLEETPROF_AGENT_SOURCES_TORCH_STEP_TRACKER_H_
#define FLEETPROF_AGENT_SOURCES_TORCH_STEP_TRACKER_H_

#include <atomic>
#include <cstdint>
#include <memory>
#include <span>
#include <string_view>
#include <utility>

#include "agent/recorder/recorder.h"
#include "agent/sources/per_thread.h"

namespace fleetprof::agent::torch {

class StepTracker {
 public:
  // Counts in its thread's depth for as long as it lives. It may be destroyed on another thread.
  class Nesting {
   public:
    Nesting() = default;
    explicit Nesting(std::shared_ptr<std::atomic<int>> depth)
        : depth_(std::move(depth)), outermost_(depth_->fetch_add(1, std::memory_order_relaxed) == 0) {}
    Nesting(Nesting&&) = default;
    Nesting& operator=(Nesting&&) = delete;
    ~Nesting() { Leave(); }

    // Returns whether it was the outermost.
    bool Leave();
    bool outermost() const { return outermost_; }

   private:
    std::shared_ptr<std::atomic<int>> depth_;
    bool outermost_ = false;
  };

  explicit StepTracker(Recorder& recorder) : recorder_(recorder) {}

  // Forgets what was open when the hooks were last removed, since it may have ended unseen.
  void Reset();

  // ---- Training: a step runs from the end of one optimizer call to the end of the next. ----

  void OnBackward() { backward_nodes_.fetch_add(1, std::memory_order_relaxed); }
  Nesting EnterOptimizer();
  // Optimizers that follow each other with no backward pass between them make one step.
  void LeaveOptimizer(Nesting& nesting);

  // ---- Serving: a step is a call of a module that no other module made. ----

  // If it returns true, the module is the outermost that has been seen to enter, and BeginModuleStep may follow.
  bool EnterModule();
  void BeginModuleStep(std::string_view name, std::span<const fleetprof_arg> args = {});
  void LeaveModule();

  // The caller records a TorchScript function itself, as a step if `is_step`.
  struct ScriptCall {
    Nesting nesting;
    bool is_step;
  };
  ScriptCall EnterScript(std::string_view name);

  // Whether any step has begun since Reset.
  bool found_steps() const { return found_steps_.load(std::memory_order_relaxed); }

 private:
  struct Thread {
    std::shared_ptr<std::atomic<int>> optimizer_depth = std::make_shared<std::atomic<int>>(0);
    std::shared_ptr<std::atomic<int>> script_depth = std::make_shared<std::atomic<int>>(0);
    uint64_t generation = 0;
    uint64_t backward_nodes = 0;  // As of the start of its training step.
    Range training_step{};
    int module_depth = 0;
    Range module_step{};
  };

  Thread* ThisThread();

  Recorder& recorder_;
  PerThread<Thread> threads_;
  // Relaxed throughout: each stands alone. Backward nodes may run on other threads, which PyTorch has waited for.
  std::atomic<uint64_t> generation_ = 0;
  std::atomic<bool> found_steps_ = false;
  alignas(processor::kCacheLineBytes) std::atomic<uint64_t> backward_nodes_ = 0;
};

}  // namespace fleetprof::agent::torch

#endif  // FLEETPROF_AGENT_SOURCES_TORCH_STEP_TRACKER_H_
