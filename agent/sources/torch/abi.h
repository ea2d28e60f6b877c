// The part of PyTorch's C++ interface that the source uses, described without its headers. None of it is promised to
// stay, so self_check.h tries it before the application's threads depend on it.
#ifndef FLEETPROF_AGENT_SOURCES_TORCH_ABI_H_
#define FLEETPROF_AGENT_SOURCES_TORCH_ABI_H_

#include <array>
#include <cstddef>
#include <cstdint>
#include <initializer_list>
#include <memory>
#include <string>

#include "absl/status/statusor.h"
#include "agent/sources/source.h"

namespace fleetprof::agent::torch {

// at::RecordFunction: one range that PyTorch announces.
struct RecordFunction;

// What a start callback hands to its end callback. PyTorch deletes it, through the only virtual function.
struct Context {
  virtual ~Context() = default;
};

// at::RecordScope. The others serve mobile builds.
enum class Scope : uint8_t {
  kOperator = 0,
  kBackward = 1,
  kTorchScript = 2,
  kLiteOperator = 6,
  kUser = 7,
  kStaticRuntimeOperator = 8,
  kStaticRuntimeModel = 9,
};

// at::RecordFunctionCallback.
struct Callback {
  using Start = std::unique_ptr<Context> (*)(const RecordFunction*);
  using End = void (*)(const RecordFunction*, Context*);

  Callback(Start on_start, End on_end, std::initializer_list<Scope> wanted, bool with_inputs = false)
      : start(on_start), end(on_end), needs_inputs(with_inputs) {
    for (const Scope scope : wanted) scopes[static_cast<size_t>(scope)] = true;
  }

  Start start;
  End end;
  double probability = 1;
  std::array<bool, 10> scopes{};
  bool needs_inputs;
  // It is passed on the stack, so a PyTorch that has more members reads these zeros.
  std::array<char, 93> rest{};
};
static_assert(offsetof(Callback, needs_inputs) == 34 && sizeof(Callback) == 128);

// c10::IValue: one input of a range.
struct Value {
  const char* payload;
  uint32_t tag;
};
static_assert(sizeof(Value) == 16);

// at::Tensor. A Value that holds a tensor begins with one.
struct Tensor {
  const char* impl;
};

enum class Presence : uint8_t { kAbsent, kLoading, kLoaded };

// Quick. kLoaded means that its constructors have at least begun, and that those of the libraries it needs have run.
Presence FindPresence(ForkGate& fork_gate);

// "PyTorch 2.13.0", or "PyTorch" for one that does not tell its version. Call it only after kLoaded.
std::string Describe(ForkGate& fork_gate);

// Whether PyTorch's Python bindings are loaded too.
bool HasPythonBindings(ForkGate& fork_gate);

struct Abi {
  // Waits for a dlopen that is under way. Call it only after kLoaded.
  static absl::StatusOr<Abi> Bind(ForkGate& fork_gate);

  uint64_t (*add_global_callback)(Callback);
  uint64_t (*add_thread_callback)(Callback);
  void (*remove_callback)(uint64_t handle);

  const char* (*name)(const RecordFunction*);
  bool (*is_async)(const RecordFunction*);
  void (*construct)(RecordFunction*, Scope);
  void (*run_start_callbacks)(RecordFunction*);
  void (*destroy)(RecordFunction*);

  // From the C interface of compiled models, and null where that is missing. Each returns 0 or an error.
  int32_t (*make_tensor)(int64_t rank, const int64_t* sizes, const int64_t* strides, int32_t dtype, int32_t device_type,
                         int32_t device_index, Tensor** made);
  int32_t (*clone_tensor)(const Tensor*, Tensor** made);
  int32_t (*delete_tensor)(Tensor*);
  int32_t (*get_dtype)(const Tensor*, int32_t*);
  // Never on the application's tensors: it fixes symbolic sizes, and torch.compile then compiles again.
  int32_t (*get_sizes)(const Tensor*, const int64_t**);
  const char* undefined_tensor;  // The `impl` of every tensor that stands for None.
};

}  // namespace fleetprof::agent::torch

#endif  // FLEETPROF_AGENT_SOURCES_TORCH_ABI_H_
