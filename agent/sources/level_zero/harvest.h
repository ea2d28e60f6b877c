// Commands whose times are awaited, and where those times go. Not thread-safe.
#ifndef FLEETPROF_AGENT_SOURCES_LEVEL_ZERO_HARVEST_H_
#define FLEETPROF_AGENT_SOURCES_LEVEL_ZERO_HARVEST_H_

#include <array>
#include <memory>
#include <optional>
#include <string>
#include <unordered_map>
#include <vector>

#include "agent/device/device_log.h"
#include "agent/sources/level_zero/api.h"

namespace fleetprof::agent::level_zero {

struct KernelName {
  explicit KernelName(std::string given) : text(std::move(given)), name(text) {}
  KernelName(const KernelName&) = delete;
  KernelName& operator=(const KernelName&) = delete;

  const std::string text;
  const WorkName name;
};

struct Command {
  Work work;
  std::shared_ptr<const KernelName> kernel;
  ze_event_handle_t event = nullptr;              // Takes its times.
  ze_event_pool_handle_t lenders_pool = nullptr;  // Not null if the event is the application's.
};

// One submission of one or more commands.
struct Run {
  uint32_t correlation = 0;  // 0 once its capture has ended.
  uint32_t queue = 0;
  uint64_t hint = 0;  // See Devices::HintAt.
};

// Why a command has no times.
enum class Untimed : uint8_t { kNewerCall, kNoEvent, kForeignEvent, kEventReused, kOpaqueList, kReplayedTooOften };

class Harvest {
 public:
  Harvest(const Api& api, Recorder& recorder, DeviceLog& log) : api_(api), recorder_(recorder), log_(log) {}

  // Caches the raw ticks.
  void Record(const Command& command, const Run& run, const ze_kernel_timestamp_result_t& times);

  // The same, from the command's event. False if that is not signalled yet.
  bool TryRecord(const Command& command, const Run& run);

  void Count(Untimed cause, uint64_t commands = 1);

  // A list ran that holds an unknown number of commands with no event of ours.
  void CountUnknownList();

  std::vector<std::string> Notes() const;

  // ---- Events that others may reset, reuse or destroy. Each must be settled before that. ----

  // Returns false, and counts the command, if its event is ours and its last run has not ended. Follow it with Arm.
  bool Watch(const Command& command, const Run& run, ze_context_handle_t context);
  void Arm(ze_event_handle_t event, bool was_submitted);

  void Settle(ze_event_handle_t event);
  void SettleAllOf(const void* pool_or_context);

  // Records those that are ready. Returns how many are not, among those up to a correlation id.
  uint64_t Poll(uint32_t up_to);

  // Forgets them, and the counts.
  void Clear();

 private:
  struct Watched {
    Command command;
    Run run;
    ze_context_handle_t context;
    bool is_armed;
    std::optional<ze_kernel_timestamp_data_t> last_use;  // What its event showed, if that was still signalled.
  };

  bool TryRecord(const Watched& watched);
  void Settle(const Watched& watched);

  const Api& api_;
  Recorder& recorder_;
  DeviceLog& log_;
  std::unordered_map<ze_event_handle_t, Watched> watched_;
  std::array<uint64_t, 6> untimed_{};
  uint64_t unknown_lists_ = 0;
};

}  // namespace fleetprof::agent::level_zero

#endif  // FLEETPROF_AGENT_SOURCES_LEVEL_ZERO_HARVEST_H_
