#include "agent/sources/torch/step_tracker.h"

#include "trace/xplane_names.h"

namespace fleetprof::agent::torch {

bool StepTracker::Nesting::Leave() {
  if (depth_ == nullptr) return false;
  std::exchange(depth_, nullptr)->fetch_sub(1, std::memory_order_relaxed);
  return outermost_;
}

void StepTracker::Reset() {
  generation_.fetch_add(1, std::memory_order_relaxed);
  backward_nodes_.store(0, std::memory_order_relaxed);
  found_steps_.store(false, std::memory_order_relaxed);
}

StepTracker::Thread* StepTracker::ThisThread() {
  Thread* const thread = threads_.Get();
  const uint64_t generation = generation_.load(std::memory_order_relaxed);
  if (thread != nullptr && std::exchange(thread->generation, generation) != generation) {
    thread->training_step = thread->module_step = {};
    thread->backward_nodes = 0;
    thread->module_depth = 0;
  }
  return thread;
}

StepTracker::Nesting StepTracker::EnterOptimizer() {
  const Thread* const thread = ThisThread();
  return thread != nullptr ? Nesting(thread->optimizer_depth) : Nesting();
}

void StepTracker::LeaveOptimizer(Nesting& nesting) {
  Thread* const thread = nesting.Leave() ? ThisThread() : nullptr;
  if (thread == nullptr) return;
  // A program that has never run a backward pass gets its gradients some other way.
  const uint64_t nodes = backward_nodes_.load(std::memory_order_relaxed);
  if (std::exchange(thread->backward_nodes, nodes) == nodes && nodes != 0) return;
  recorder_.End(thread->training_step);
  thread->training_step =
      recorder_.Begin({SourceId::kTorch, EventKind::kScope, Role::kOptimizerStep}, trace::xplane::kOptimizerStep);
  found_steps_.store(true, std::memory_order_relaxed);
}

bool StepTracker::EnterModule() {
  Thread* const thread = ThisThread();
  return thread != nullptr && thread->module_depth++ == 0 && thread->script_depth->load(std::memory_order_relaxed) == 0;
}

void StepTracker::BeginModuleStep(std::string_view name, std::span<const fleetprof_arg> args) {
  Thread* const thread = ThisThread();
  if (thread == nullptr) return;
  thread->module_step = recorder_.Record({SourceId::kTorch, EventKind::kScope, Role::kModuleStep}, name, args);
  found_steps_.store(true, std::memory_order_relaxed);
}

void StepTracker::LeaveModule() {
  Thread* const thread = ThisThread();
  // At depth 0, the call began before the hook was there.
  if (thread == nullptr || thread->module_depth == 0) return;
  if (--thread->module_depth == 0) recorder_.End(std::exchange(thread->module_step, {}));
}

StepTracker::ScriptCall StepTracker::EnterScript(std::string_view name) {
  const Thread* const thread = ThisThread();
  if (thread == nullptr) return {{}, false};
  Nesting nesting(thread->script_depth);
  // Other functions are helpers, or branches of a model that were forked to another thread.
  const bool is_step = nesting.outermost() && thread->module_depth == 0 && name == "forward";
  if (is_step) found_steps_.store(true, std::memory_order_relaxed);
  return {std::move(nesting), is_step};
}

}  // namespace fleetprof::agent::torch
