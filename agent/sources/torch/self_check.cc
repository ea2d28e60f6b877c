#include "agent/sources/torch/self_check.h"

#include <algorithm>
#include <array>
#include <functional>
#include <string_view>
#include <utility>

namespace fleetprof::agent::torch {
namespace {

// Ten times the size of any RecordFunction so far.
constexpr size_t kRangeBytes = 4096;
// How far into a RecordFunction its inputs, and into a tensor its sizes, are looked for.
constexpr size_t kSearchedBytes = 512;

constexpr int32_t kFloat32 = 6;
constexpr int32_t kCpu = 0;

// A callback on this thread for as long as it lives.
class Observer {
 public:
  Observer(const Abi& abi, Scope scope, bool with_inputs, std::function<void(const RecordFunction*)> on_start)
      : abi_(abi), on_start_(std::move(on_start)) {
    current_ = this;
    handle_ = abi.add_thread_callback(Callback(Start, End, {scope}, with_inputs));
  }
  Observer(const Observer&) = delete;
  Observer& operator=(const Observer&) = delete;
  ~Observer() { abi_.remove_callback(handle_); }

  int starts = 0;
  int ends_with_context = 0;
  int contexts_deleted = 0;

 private:
  struct CountedContext final : Context {
    ~CountedContext() override { ++current_->contexts_deleted; }
  };

  static std::unique_ptr<Context> Start(const RecordFunction* range) {
    ++current_->starts;
    current_->on_start_(range);
    auto context = std::make_unique<CountedContext>();
    current_->last_context_ = context.get();
    return context;
  }

  static void End(const RecordFunction* /*range*/, Context* context) {
    current_->ends_with_context += context == current_->last_context_ ? 1 : 0;
  }

  static inline Observer* current_ = nullptr;

  const Abi& abi_;
  const std::function<void(const RecordFunction*)> on_start_;
  const Context* last_context_ = nullptr;
  uint64_t handle_;
};

using OwnedTensor = std::unique_ptr<Tensor, int32_t (*)(Tensor*)>;

// One of `sizes` is 0, so nothing is allocated and no thread pool is woken.
OwnedTensor MakeTensor(const Abi& abi, std::span<const int64_t> sizes) {
  static constexpr std::array<int64_t, 8> kStrides = {1, 1, 1, 1, 1, 1, 1, 1};
  Tensor* made = nullptr;
  abi.make_tensor(static_cast<int64_t>(sizes.size()), sizes.data(), kStrides.data(), kFloat32, kCpu, 0, &made);
  return {made, abi.delete_tensor};
}

// Follows a pointer only once PyTorch's own accessor has given the same one.
bool FindSizes(const Abi& abi, const Tensor& small, size_t small_rank, Layout& layout) {
  const int64_t* sizes = nullptr;
  if (abi.get_sizes(&small, &sizes) != 0) return false;
  layout.sizes_offset = reinterpret_cast<uintptr_t>(sizes) - reinterpret_cast<uintptr_t>(small.impl);
  if (layout.sizes_offset < sizeof(size_t) || layout.sizes_offset > kSearchedBytes) return false;
  if (layout.Sizes(small.impl).size() != small_rank) return false;

  static constexpr std::array<int64_t, Layout::kInlineSizes + 1> kManySizes = {2, 3, 0, 5, 7, 11};
  for (const size_t rank : {Layout::kInlineSizes, kManySizes.size()}) {
    const OwnedTensor tensor = MakeTensor(abi, std::span(kManySizes).first(rank));
    if (tensor == nullptr || abi.get_sizes(tensor.get(), &sizes) != 0) return false;
    if (layout.Sizes(tensor->impl).data() != sizes || layout.Sizes(tensor->impl).size() != rank) return false;
  }
  return true;
}

// The dispatcher keeps the range and its inputs on the stack, between this frame and `stack_top`. Reading there cannot
// fault, whatever the words turn out to mean.
[[gnu::noinline, gnu::no_sanitize("address")]] void FindInputs(const RecordFunction* range, const Tensor& tensor,
                                                               const void* stack_top, Layout& layout) {
  const auto bottom = reinterpret_cast<uintptr_t>(__builtin_frame_address(0));
  const auto on_stack = [&](const void* address, size_t bytes) {
    const auto at = reinterpret_cast<uintptr_t>(address);
    return at % alignof(void*) == 0 && at > bottom && at < reinterpret_cast<uintptr_t>(stack_top) - bytes;
  };
  const auto* const words = reinterpret_cast<const uintptr_t*>(range);
  for (size_t word = 1; word < kSearchedBytes / sizeof *words && on_stack(words + word, 2 * sizeof *words); ++word) {
    const auto* const first = reinterpret_cast<const Value*>(words[word]);
    // clone takes a tensor and a memory format.
    if (words[word + 1] != 2 || first == nullptr || !on_stack(first, 2 * sizeof(Value))) continue;
    // NOLINTNEXTLINE(clang-analyzer-core.FixedAddressDereference): it has just been found to be on the stack.
    if (first[0].payload != tensor.impl || first[0].tag == first[1].tag) continue;
    layout.inputs_offset = word * sizeof *words;
    layout.tensor_tag = first->tag;
    return;
  }
}

// The operator with which clone makes its result takes the sizes first, as a list.
void FindListTag(std::span<const Value> inputs, std::span<const int64_t> sizes, Layout& layout) {
  constexpr uintptr_t kLowestAddress = 1 << 16;
  if (inputs.empty() || inputs[0].tag == layout.tensor_tag) return;
  if (reinterpret_cast<uintptr_t>(inputs[0].payload) < kLowestAddress) return;
  const auto number = [](const Value& item) { return reinterpret_cast<int64_t>(item.payload); };
  if (std::ranges::equal(Layout::Items(inputs[0]), sizes, {}, number)) layout.list_tag = inputs[0].tag;
}

}  // namespace

absl::Status CheckCallbacks(const Abi& abi) {
  constexpr std::array kScopes = {Scope::kOperator, Scope::kBackward, Scope::kTorchScript, Scope::kUser};
  for (const Scope wanted : kScopes) {
    alignas(64) std::array<char, kRangeBytes> memory{};
    auto* const range = reinterpret_cast<RecordFunction*>(memory.data());
    bool as_expected = true;
    const Observer observer(abi, wanted, false, [&](const RecordFunction* given) {
      as_expected &= given == range && abi.name(given) != nullptr && !abi.is_async(given);
    });
    for (const Scope scope : kScopes) {
      const int before = observer.starts;
      abi.construct(range, scope);
      abi.run_start_callbacks(range);
      abi.destroy(range);
      as_expected &= observer.starts == before + (scope == wanted ? 1 : 0);
    }
    if (!as_expected || observer.ends_with_context != 1 || observer.contexts_deleted != 1) {
      return absl::FailedPreconditionError("a trial callback was not called as expected");
    }
  }
  return absl::OkStatus();
}

absl::StatusOr<Layout> FindLayout(const Abi& abi) {
  if (abi.make_tensor == nullptr || abi.clone_tensor == nullptr || abi.delete_tensor == nullptr ||
      abi.get_dtype == nullptr || abi.get_sizes == nullptr || abi.undefined_tensor == nullptr) {
    return absl::FailedPreconditionError("it lacks the aoti_torch functions");
  }
  Layout layout{.undefined_tensor = abi.undefined_tensor, .get_dtype = abi.get_dtype};
  static constexpr std::array<int64_t, 3> kSizes = {3, 0, 5};
  const OwnedTensor tensor = MakeTensor(abi, kSizes);
  if (tensor == nullptr || !FindSizes(abi, *tensor, kSizes.size(), layout)) {
    return absl::FailedPreconditionError("its tensors keep their sizes in an unknown way");
  }

  const void* const stack_top = __builtin_frame_address(0);
  const Observer observer(abi, Scope::kOperator, true, [&](const RecordFunction* range) {
    const std::string_view name = abi.name(range);
    if (name == "aten::clone") FindInputs(range, *tensor, stack_top, layout);
    if (layout.inputs_offset != 0 && (name == "aten::empty_strided" || name == "aten::empty")) {
      FindListTag(layout.Inputs(range), kSizes, layout);
    }
  });
  Tensor* copy = nullptr;
  if (abi.clone_tensor(tensor.get(), &copy) == 0) abi.delete_tensor(copy);
  if (layout.inputs_offset == 0 || layout.list_tag == 0) {
    return absl::FailedPreconditionError("its operators keep their inputs in an unknown way");
  }
  return layout;
}

}  // namespace fleetprof::agent::torch
