#include "agent/sources/torch/range_hooks.h"

#include <array>
#include <cstdlib>
#include <utility>

#include "agent/sources/torch/range_names.h"

namespace fleetprof::agent::torch {
namespace {

// Set before the callbacks are added, which PyTorch does under a lock that each thread then takes.
RangeHooks* hooks = nullptr;

constexpr EventClass kOperator{SourceId::kTorch, EventKind::kScope, Role::kOperator};

// Ranges need not nest, and may end on another thread. So each carries its own place in the recorder.
struct OpenRange : Context {
  // Without memory, a range is left unfinished. No exception may cross into PyTorch's C++ runtime.
  static void* operator new(size_t size) noexcept { return std::malloc(size); }
  static void operator delete(void* memory) { std::free(memory); }

  explicit OpenRange(Range begun) : range(begun) {}

  Range range;
};

struct PooledRange final : OpenRange {
  static void* operator new(size_t /*size*/, void* memory) noexcept { return memory; }
  static void operator delete(void* memory) { ContextPool::GiveBack(memory); }

  using OpenRange::OpenRange;
};
static_assert(sizeof(PooledRange) <= ContextPool::kBytes);

struct NestedRange final : OpenRange {
  NestedRange(Range begun, StepTracker::Nesting place, bool optimizer)
      : OpenRange(begun), nesting(std::move(place)), is_optimizer(optimizer) {}

  StepTracker::Nesting nesting;
  bool is_optimizer;
};

std::unique_ptr<Context> Hold(Range range, ContextPool* pool) {
  if (range.opaque_record == nullptr) return nullptr;
  // Operators come too far apart for the processor to see that their records follow each other.
  __builtin_prefetch(static_cast<char*>(range.opaque_record) + 2 * processor::kCacheLineBytes, 1);
  void* const memory = pool != nullptr ? pool->TryTake() : nullptr;
  return std::unique_ptr<Context>(memory != nullptr ? new (memory) PooledRange(range) : new OpenRange(range));
}

std::unique_ptr<Context> Hold(Range range, StepTracker::Nesting nesting, bool is_optimizer) {
  return std::unique_ptr<Context>(new NestedRange(range, std::move(nesting), is_optimizer));
}

fleetprof_arg TextArg(const char* key, std::string_view text) {
  return fleetprof_string_n(text.empty() ? nullptr : key, text.data(), text.size());
}

}  // namespace

void RangeHooks::Install(bool operators, bool shapes) {
  if (handles_.empty()) {
    if (hooks != this) hooks = this;
    // One callback for each kind of range, which spares reading the kind from it. Each range meets only one of them.
    // User ranges are few and include the collectives, so their inputs are always asked for.
    for (const Callback& callback : {
             Callback(StartBackward, End, {Scope::kBackward}),
             Callback(StartScript, EndNested, {Scope::kTorchScript, Scope::kStaticRuntimeModel}),
             Callback(StartUser, EndNested, {Scope::kUser}, true),
         }) {
      handles_.push_back(abi_.add_global_callback(callback));
    }
  }
  if (operators && !operators_handle_) {
    operators_handle_ = abi_.add_global_callback(
        Callback(StartOperator, End, {Scope::kOperator, Scope::kLiteOperator, Scope::kStaticRuntimeOperator}));
  } else if (!operators && operators_handle_) {
    abi_.remove_callback(*std::exchange(operators_handle_, std::nullopt));
  }
  if (shapes && !inputs_handle_) {
    // When any callback asks for a range's inputs, all see them.
    inputs_handle_ = abi_.add_global_callback(Callback(
        [](const RecordFunction*) { return std::unique_ptr<Context>(); }, [](const RecordFunction*, Context*) {},
        {Scope::kOperator, Scope::kBackward, Scope::kTorchScript}, true));
    mode_.fetch_or(kShapes, std::memory_order_release);
  } else if (!shapes && inputs_handle_) {
    mode_.fetch_and(static_cast<uint8_t>(~kShapes), std::memory_order_release);
    abi_.remove_callback(*std::exchange(inputs_handle_, std::nullopt));
  }
}

void RangeHooks::Remove() {
  if (handles_.empty()) return;
  Install(false, false);
  for (const uint64_t handle : std::exchange(handles_, {})) abi_.remove_callback(handle);
}

void RangeHooks::SetLayout(const std::optional<Layout>& layout) {
  if (layout) layout_ = *layout;
  mode_.store(layout ? kHasLayout : 0, std::memory_order_release);
}

[[gnu::always_inline]] inline Range RangeHooks::Begin(EventClass type, std::string_view name,
                                                      const RecordFunction* range) {
  const uint8_t mode = mode_.load(std::memory_order_acquire);
  if (mode <= kHasLayout && type.role != Role::kCollective) [[likely]] {
    return recorder_.Begin(type, name);
  }
  return BeginWithInputs(type, name, range, mode);
}

[[gnu::noinline]] Range RangeHooks::BeginWithInputs(EventClass type, std::string_view name, const RecordFunction* range,
                                                    uint8_t mode) {
  if ((mode & kAwaitsLayout) != 0) {
    if (pthread_equal(pthread_self(), layout_thread_.load(std::memory_order_relaxed)) != 0) return {};
    saw_operator_.store(true, std::memory_order_relaxed);
  }
  if ((mode & kHasLayout) == 0 || !recorder_.Wants(SourceId::kTorch)) return recorder_.Begin(type, name);

  const std::span<const Value> inputs = layout_.Inputs(range);
  ShapeBuffer buffer;
  std::array<fleetprof_arg, 4> args;
  size_t count = 0;
  if ((mode & kShapes) != 0) args[count++] = TextArg("shapes", FormatShapes(layout_, inputs, buffer));
  if (const Payload payload = type.role == Role::kCollective ? MeasurePayload(layout_, inputs) : Payload{};
      !payload.dtype.empty()) {
    args[count++] = fleetprof_uint("bytes", payload.bytes);
    args[count++] = fleetprof_uint("elements", payload.elements);
    args[count++] = TextArg("dtype", payload.dtype);
  }
  return recorder_.Record(type, name, std::span(args).first(count));
}

// Flattened so that the recorder's look-up is compiled for this one class of event.
[[gnu::flatten]] std::unique_ptr<Context> RangeHooks::StartOperator(const RecordFunction* range) {
  const std::string_view name = hooks->abi_.name(range);
  if (IsCollectiveOperator(name)) [[unlikely]] {
    constexpr EventClass kCollective{SourceId::kTorch, EventKind::kScope, Role::kCollective};
    return Hold(hooks->Begin(kCollective, name, range), hooks->pools_.Get());
  }
  return Hold(hooks->Begin(kOperator, name, range), hooks->pools_.Get());
}

std::unique_ptr<Context> RangeHooks::StartBackward(const RecordFunction* range) {
  hooks->steps_.OnBackward();
  return StartOperator(range);
}

std::unique_ptr<Context> RangeHooks::StartScript(const RecordFunction* range) {
  const std::string_view name = hooks->abi_.name(range);
  StepTracker::ScriptCall call = hooks->steps_.EnterScript(name);
  const EventClass type{SourceId::kTorch, EventKind::kScope, call.is_step ? Role::kModuleStep : Role::kPlain};
  return Hold(hooks->Begin(type, name, range), std::move(call.nesting), false);
}

std::unique_ptr<Context> RangeHooks::StartUser(const RecordFunction* range) {
  const std::string_view name = hooks->abi_.name(range);
  const EventClass type{SourceId::kTorch, hooks->abi_.is_async(range) ? EventKind::kAsync : EventKind::kScope,
                        IsCollective(name) ? Role::kCollective : Role::kPlain};
  const bool is_optimizer = IsOptimizerStep(name);
  return Hold(hooks->Begin(type, name, range), is_optimizer ? hooks->steps_.EnterOptimizer() : StepTracker::Nesting(),
              is_optimizer);
}

void RangeHooks::End(const RecordFunction* /*range*/, Context* context) {
  if (context != nullptr) hooks->recorder_.End(static_cast<OpenRange*>(context)->range);
}

// Python's record_function lives on after its end, until it is collected. So its place is given up here.
void RangeHooks::EndNested(const RecordFunction* range, Context* context) {
  End(range, context);
  auto* const nested = static_cast<NestedRange*>(context);
  if (nested == nullptr) return;
  if (nested->is_optimizer) {
    hooks->steps_.LeaveOptimizer(nested->nesting);
  } else {
    nested->nesting.Leave();
  }
}

}  // namespace fleetprof::agent::torch
