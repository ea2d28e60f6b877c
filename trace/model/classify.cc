#include "trace/model/classify.h"

#include <algorithm>
#include <array>
#include <initializer_list>
#include <utility>

#include "absl/strings/ascii.h"
#include "absl/strings/match.h"
#include "absl/strings/numbers.h"
#include "absl/strings/strip.h"
#include "trace/xplane_names.h"

namespace fleetprof::trace {
namespace {

// A kind's first category is the one that we write. PyTorch before 1.13 used the capitalised ones.
constexpr auto kCategories = std::to_array<std::pair<std::string_view, Kind>>({
    {"user_annotation", Kind::kScope},
    {"cpu_op", Kind::kOperator},
    {"Operator", Kind::kOperator},
    {"python_function", Kind::kPython},
    {"cuda_runtime", Kind::kRuntime},
    {"cuda_driver", Kind::kRuntime},
    {"xpu_runtime", Kind::kRuntime},
    {"xpu_driver", Kind::kRuntime},
    {"mtia_runtime", Kind::kRuntime},
    {"mlu_runtime", Kind::kRuntime},
    {"privateuse1_runtime", Kind::kRuntime},
    {"privateuse1_driver", Kind::kRuntime},
    {"Runtime", Kind::kRuntime},
    {"kernel", Kind::kKernel},
    {"Kernel", Kind::kKernel},
    {"mtia_ccp_events", Kind::kKernel},
    {"gpu_memcpy", Kind::kCopy},
    {"Memcpy", Kind::kCopy},
    {"gpu_memset", Kind::kMemset},
    {"Memset", Kind::kMemset},
    {"gpu_user_annotation", Kind::kMarker},
    {"cuda_sync", Kind::kMarker},
    {"cuda_event", Kind::kMarker},
    {"overhead", Kind::kMarker},
    {"Trace", Kind::kMarker},
});

bool StartsWithAny(std::string_view name, std::initializer_list<std::string_view> prefixes) {
  return std::ranges::any_of(prefixes,
                             [&](std::string_view prefix) { return absl::StartsWithIgnoreCase(name, prefix); });
}

Kind RefineKernel(std::string_view name) {
  absl::ConsumePrefix(&name, "void ");
  absl::ConsumePrefix(&name, "(anonymous namespace)::");
  if (StartsWithAny(name, {xplane::kCollectivePrefix, "nccl", "rccl", "msccl", "oneccl", "hccl", "hcom_", "cncl",
                           "nvshmem", "deep_ep::", "vllm::cross_device_reduce", "sglang::cross_device_reduce",
                           // PyTorch's symmetric memory.
                           "multimem_", "one_shot_all_reduce", "two_shot_all_reduce",
                           // XLA's operations, which stand in for kernels on a TPU.
                           "all-reduce", "all-gather", "all-to-all", "reduce-scatter", "collective-permute"})) {
    return Kind::kCommunication;
  }
  if (name == xplane::kBarrier) return Kind::kMarker;
  if (StartsWithAny(name, {"Memcpy"})) return Kind::kCopy;
  return StartsWithAny(name, {"Memset"}) ? Kind::kMemset : Kind::kKernel;
}

}  // namespace

std::optional<Kind> KindOfCategory(std::string_view category) {
  for (const auto& [name, kind] : kCategories) {
    if (name == category) return kind;
  }
  return std::nullopt;
}

std::string_view CategoryOfKind(Kind kind) {
  if (kind == Kind::kCommunication) kind = Kind::kKernel;
  for (const auto& [name, known] : kCategories) {
    if (known == kind) return name;
  }
  return kCategories.front().first;
}

Kind RefineKind(Kind kind, std::string_view name) {
  if (kind == Kind::kKernel) return RefineKernel(name);
  if (kind != Kind::kScope && kind != Kind::kOperator) return kind;
  if (SplitStepName(name).number) return Kind::kStep;
  // They launch nothing, so they have no correlation id by which to tell.
  if (name == "clFinish" || name == "clWaitForEvents") return Kind::kRuntime;
  const bool of_backend = StartsWithAny(name, {"gloo:", "mpi:", "ucc:"}) || OnlyQueues(name);
  return of_backend && !absl::StrContains(name, "::") ? Kind::kCollective : kind;
}

StepName SplitStepName(std::string_view name) {
  constexpr std::string_view kStem = "ProfilerStep";
  int64_t number = 0;
  std::string_view rest = absl::StripAsciiWhitespace(name);
  if (absl::ConsumePrefix(&rest, kStem) && absl::ConsumePrefix(&rest, "#") && absl::SimpleAtoi(rest, &number)) {
    return {kStem, number};
  }
  return {name, std::nullopt};
}

bool IsPythonFunction(std::string_view name) {
  if (name.starts_with('$')) return true;
  if (!absl::ConsumeSuffix(&name, ")") || !absl::StrContains(name, " (")) return false;
  name = name.substr(0, name.find_last_not_of("0123456789") + 1);
  return name.ends_with(".py:") || name.ends_with(">:");
}

bool OnlyQueues(std::string_view collective) { return StartsWithAny(collective, {"nccl:", "xccl:", "hccl:", "cncl:"}); }

bool WaitsForDevice(std::string_view runtime_call) {
  const auto has = [&](std::string_view part) { return absl::StrContains(runtime_call, part); };
  return has("Synchronize") || has("Memcpy") || has("clFinish") || has("clWaitForEvents") ||
         runtime_call.ends_with("Free");
}

}  // namespace fleetprof::trace
