#include "agent/sources/torch/abi.h"

#include <optional>

#include "agent/sources/loaded_library.h"

namespace fleetprof::agent::torch {
namespace {

constexpr char kAddGlobalCallback[] = "_ZN2at17addGlobalCallbackENS_22RecordFunctionCallbackE";

}  // namespace

Presence FindPresence(ForkGate& fork_gate) {
  if (!FindExport(fork_gate, kAddGlobalCallback)) return Presence::kAbsent;
  // A global std::string, under either of libstdc++'s ABIs. It is all zeros until its constructor has run.
  for (const char* const symbol : {"_ZN2at19kParamCommsCallNameB5cxx11E", "_ZN2at19kParamCommsCallNameE"}) {
    if (const std::optional<uintptr_t> word = ReadExportedWord(fork_gate, symbol)) {
      return *word != 0 ? Presence::kLoaded : Presence::kLoading;
    }
  }
  return Presence::kLoaded;
}

std::string Describe(ForkGate& fork_gate) {
  const std::optional<FoundSymbol> found = FindExport(fork_gate, "aoti_torch_abi_version");
  if (!found) return "PyTorch";
  const uint64_t version = reinterpret_cast<uint64_t (*)()>(found->address)();
  const auto part = [version](int shift) { return std::to_string(version >> shift & 0xFF); };
  return "PyTorch " + part(56) + "." + part(48) + "." + part(40);
}

bool HasPythonBindings(ForkGate& fork_gate) { return FindExport(fork_gate, "THPVariableClass").has_value(); }

absl::StatusOr<Abi> Abi::Bind(ForkGate& fork_gate) {
  const std::optional<FoundSymbol> found = FindExport(fork_gate, kAddGlobalCallback);
  if (!found) return absl::UnavailableError("PyTorch is not loaded");
  absl::StatusOr<LoadedLibrary> library = LoadedLibrary::Pin(found->path);
  if (!library.ok()) return library.status();

  Abi abi{};
  library->Require(kAddGlobalCallback, abi.add_global_callback);
  library->Require("_ZN2at22addThreadLocalCallbackENS_22RecordFunctionCallbackE", abi.add_thread_callback);
  library->Require("_ZN2at14removeCallbackEm", abi.remove_callback);
  library->Require("_ZNK2at14RecordFunction4nameEv", abi.name);
  library->Require("_ZNK2at14RecordFunction7isAsyncEv", abi.is_async);
  library->Require("_ZN2at14RecordFunctionC1ENS_11RecordScopeE", abi.construct);
  library->Require("_ZN2at14RecordFunction17runStartCallbacksEv", abi.run_start_callbacks);
  library->Require("_ZN2at14RecordFunctionD1Ev", abi.destroy);
  // Never called. A PyTorch without it is too old to add a callback while other threads run.
  void* step_callbacks = nullptr;
  library->Require("_ZN2at27getStepCallbacksUnlessEmptyENS_11RecordScopeE", step_callbacks);
  if (!library->missing().empty()) {
    return absl::FailedPreconditionError("it does not export " + library->missing());
  }

  library->Bind("aoti_torch_empty_strided", abi.make_tensor);
  library->Bind("aoti_torch_clone", abi.clone_tensor);
  library->Bind("aoti_torch_delete_tensor_object", abi.delete_tensor);
  library->Bind("aoti_torch_get_dtype", abi.get_dtype);
  library->Bind("aoti_torch_get_sizes", abi.get_sizes);
  abi.undefined_tensor = static_cast<const char*>(library->Find("_ZN3c1019UndefinedTensorImpl10_singletonE"));
  return abi;
}

}  // namespace fleetprof::agent::torch
