// The sources of events, and the words that users have for them.
#ifndef FLEETPROF_LOCAL_SOURCE_NAMES_H_
#define FLEETPROF_LOCAL_SOURCE_NAMES_H_

#include <array>
#include <cstdint>
#include <string_view>

namespace fleetprof {

// Indexes kSourceNames. Chunks store it, so add new ones at the end.
enum class SourceId : uint8_t { kAnnotations, kTorch, kPython, kCupti };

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
});

inline constexpr size_t kSourceCount = kSourceNames.size();

}  // namespace fleetprof

#endif  // FLEETPROF_LOCAL_SOURCE_NAMES_H_
