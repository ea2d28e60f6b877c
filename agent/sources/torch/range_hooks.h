// The callbacks that PyTorch calls around each range, on the application's threads.
//
// A range that is open when they are removed still ends through them, so a RangeHooks is never destroyed. They carry no
// data of their own, so a process installs only one.
#ifndef FLEETPROF_AGENT_SOURCES_TORCH_RANGE_HOOKS_H_
#define FLEETPROF_AGENT_SOURCES_TORCH_RANGE_HOOKS_H_

#include <pthread.h>

#include <atomic>
#include <cstdint>
#include <memory>
#include <optional>
#include <vector>

#include "agent/recorder/recorder.h"
#include "agent/sources/per_thread.h"
#include "agent/sources/torch/abi.h"
#include "agent/sources/torch/context_pool.h"
#include "agent/sources/torch/inputs.h"
#include "agent/sources/torch/step_tracker.h"

namespace fleetprof::agent::torch {

// Its methods are for one thread at a time.
class RangeHooks {
 public:
  RangeHooks(const Abi& abi, Recorder& recorder, StepTracker& steps) : abi_(abi), recorder_(recorder), steps_(steps) {}

  const Abi& abi() const { return abi_; }

  // May be repeated. Switching shapes neither drops a range nor records one twice. They need a layout.
  void Install(bool operators, bool shapes);
  void Remove();
  bool IsInstalled(bool operators, bool shapes) const {
    return !handles_.empty() && operators == operators_handle_.has_value() && shapes == inputs_handle_.has_value();
  }

  // Until SetLayout, operators on the calling thread are left out, and those of others are noted.
  void AwaitLayout() { layout_thread_.store(pthread_self(), std::memory_order_relaxed); }
  bool saw_operator() const { return saw_operator_.load(std::memory_order_relaxed); }

  // Call it once, with nothing if the layout cannot be known.
  void SetLayout(const std::optional<Layout>& layout);

 private:
  enum Mode : uint8_t { kHasLayout = 1, kShapes = 2, kAwaitsLayout = 4 };

  static std::unique_ptr<Context> StartOperator(const RecordFunction* range);
  static std::unique_ptr<Context> StartBackward(const RecordFunction* range);
  static std::unique_ptr<Context> StartScript(const RecordFunction* range);
  static std::unique_ptr<Context> StartUser(const RecordFunction* range);
  static void End(const RecordFunction* range, Context* context);
  static void EndNested(const RecordFunction* range, Context* context);

  Range Begin(EventClass type, std::string_view name, const RecordFunction* range);
  Range BeginWithInputs(EventClass type, std::string_view name, const RecordFunction* range, uint8_t mode);

  const Abi abi_;
  Recorder& recorder_;
  StepTracker& steps_;
  PerThread<ContextPool> pools_;

  std::atomic<uint8_t> mode_ = kAwaitsLayout;  // Its release order publishes layout_.
  Layout layout_;
  std::atomic<pthread_t> layout_thread_{};
  std::atomic<bool> saw_operator_ = false;

  std::vector<uint64_t> handles_;
  std::optional<uint64_t> operators_handle_;
  std::optional<uint64_t> inputs_handle_;
};

}  // namespace fleetprof::agent::torch

#endif  // FLEETPROF_AGENT_SOURCES_TORCH_RANGE_HOOKS_H_
