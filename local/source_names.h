// The sources of events, and the words that users have for them.
#ifndef FLEETPROF_LOCAL_SOURCE_NAMES_H_
#define FLEETPROF_LOCAL_SOURCE_NAMES_H_

#include <array>
#include <cstdint>
#include <string_view>

namespace fleetprof {

// Indexes kSourceNames. Chunks store it, so add new ones before kFirstPlugin.
enum class SourceId : uint8_t {
  kAnnotations,
  kTorch,
  kPython,
  kCupti,
  kNvtx,
  kOpenCl,
  kLevelZero,
  kMspti,
  kCnpapi,
  kXpti,
  kThreads,
  kFirstPlugin = 12,  // This and the rest go to the plug-ins of FLEETPROF_PLUGINS, in order.
};

struct SourceName {
  std::string_view name;
  std::string_view alias;  // PyTorch's word for a group of sources that includes this one.
  bool is_default;         // Cheap enough to run when a session names no sources.
};

inline constexpr auto kSourceNames = std::to_array<SourceName>({
    {"annotations", "cpu", true},
    {"torch", "cpu", true},
    {"python", "", false},
    {"cupti", "cuda", true},
    {"nvtx", "", true},
    {"opencl", "", true},
    {"level_zero", "xpu", false},
    {"mspti", "npu", false},
    {"cnpapi", "mlu", false},
    {"xpti", "", false},
    {"threads", "", true},
});
static_assert(kSourceNames.size() <= static_cast<size_t>(SourceId::kFirstPlugin));

// Of ids, some of which no source has.
inline constexpr size_t kSourceCount = 16;

// The source of the plug-in libacme.so is "plugin:acme". Only a process knows which of these it has.
inline constexpr std::string_view kPluginPrefix = "plugin:";

}  // namespace fleetprof

#endif  // FLEETPROF_LOCAL_SOURCE_NAMES_H_
