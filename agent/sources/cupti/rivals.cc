#include "agent/sources/cupti/rivals.h"

#include "absl/strings/match.h"
#include "agent/sources/loaded_library.h"

namespace fleetprof::agent::cupti {
namespace {

// torch::autograd::profiler::isProfilerEnabledInMainThread(), which any thread may call. It reads one pointer.
constexpr char kTorchIsProfiling[] = "_ZN5torch8autograd8profiler29isProfilerEnabledInMainThreadEv";

}  // namespace

bool Rivals::TorchProfilerIsRunning() {
  if (torch_is_profiling_ == nullptr) {
    const auto found = FindExport(context_.fork_gate, kTorchIsProfiling);
    if (!found) return false;
    const absl::StatusOr<LoadedLibrary> library = LoadedLibrary::Pin(found->path);
    if (!library.ok() || !library->Bind(kTorchIsProfiling, torch_is_profiling_)) return false;
  }
  return torch_is_profiling_();
}

std::string Rivals::Holder(std::string_view subscriber_name) const {
  // A subscriber that gave no name is called by CUPTI's own version.
  if (!subscriber_name.empty() && !subscriber_name.starts_with("CUPTI")) return std::string(subscriber_name);
  if (const char* const injected = context_.variable("CUDA_INJECTION64_PATH");
      injected != nullptr && *injected != '\0') {
    const bool is_nsight =
        absl::StrContainsIgnoreCase(injected, "nsight") || absl::StrContains(injected, "ToolsInjection");
    return is_nsight ? "Nsight" : std::string("the tool in CUDA_INJECTION64_PATH, ") + injected + ",";
  }
  if (context_.variable("NV_COMPUTE_PROFILER_PERFWORKS_DIR") != nullptr) return "Nsight Compute";
  const auto has = [&](const char* symbol) { return FindExport(context_.fork_gate, symbol).has_value(); };
  if (has("GetPjrtApi") || has("TF_Version")) return "another tool, probably XLA's profiler,";
  return has(kTorchIsProfiling) ? "another tool, probably torch.profiler," : "another tool";
}

}  // namespace fleetprof::agent::cupti
