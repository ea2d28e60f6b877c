// Remembers what was worked out for the shapes or callers that came lately. A walk makes the same calls to it each
// time, so it may hold ids from LineSink::Name.
#ifndef FLEETPROF_AGENT_EXPORT_RECENT_IDS_H_
#define FLEETPROF_AGENT_EXPORT_RECENT_IDS_H_

#include <cstdint>
#include <utility>
#include <vector>

namespace fleetprof::agent {

template <typename T>
class RecentIds {
 public:
  template <typename Make>
  const T& Get(uint32_t index, Make make) {
    if (slots_.empty()) slots_.resize(kSlots, {kNone, {}});
    auto& [held, value] = slots_[index % kSlots];
    if (held != index) [[unlikely]] {
      value = make();
      held = index;
    }
    return value;
  }

 private:
  static constexpr uint32_t kSlots = 1024;
  static constexpr uint32_t kNone = ~0U;

  std::vector<std::pair<uint32_t, T>> slots_;
};

}  // namespace fleetprof::agent

#endif  // FLEETPROF_AGENT_EXPORT_RECENT_IDS_H_
