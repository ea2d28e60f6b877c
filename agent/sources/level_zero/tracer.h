// Times the application's commands. Level Zero has no activity records, so each command is made to signal an event.
//
//   The command signals...          So...
//   nothing                         it gets an event of ours
//   a timestamp event               it is left alone, and that event is read before it is reset, reused or destroyed
//   any other event                 it gets one of ours, and a barrier behind it signals the application's
//
// We add no wait for an event. So whatever becomes of ours, even after stop, the application's events are
// signalled, and not before their commands are done.
#ifndef FLEETPROF_AGENT_SOURCES_LEVEL_ZERO_TRACER_H_
#define FLEETPROF_AGENT_SOURCES_LEVEL_ZERO_TRACER_H_

#include <atomic>
#include <memory>
#include <mutex>
#include <optional>
#include <span>
#include <string>
#include <unordered_map>
#include <vector>

#include "agent/sources/level_zero/context.h"
#include "agent/sources/level_zero/describer.h"

namespace fleetprof::agent::level_zero {

// What a thread keeps between the two callbacks of one call.
struct Change {
  std::shared_ptr<Context> context;  // Null if nothing was changed.
  Run run;
  uint64_t capture = 0;

  // Of an append.
  Command command;
  std::shared_ptr<Script> script;
  ze_event_handle_t displaced = nullptr;

  // Of an execution.
  std::vector<ze_command_list_handle_t> lists;
  std::vector<Replay> replays;
  std::vector<ze_event_handle_t> watched;
};

// Thread-safe, and never destroyed. It calls Level Zero, so those calls must not come back to it.
class Tracer {
 public:
  Tracer(const Api& api, Recorder& recorder, DeviceLog& log)
      : api_(api),
        recorder_(recorder),
        log_(log),
        devices_(api, log),
        harvest_(api, recorder, log),
        describer_(api, devices_) {}

  // ---- For the source ----

  // Turns the layer on.
  ze_result_t Open(size_t& device_count);

  // Turns it off, unless work is running that uses objects of ours. We must then see the application destroy its queue
  // or its context, so the layer stays on until a callback finds that work done.
  void Close();
  void LeaveIfIdle();

  void Poll();

  // Gives the work that is running a moment to end. Returns how many commands did not.
  uint64_t Flush();

  DeviceLog::ToNanoseconds Converter();
  std::vector<std::string> Notes();

  // ---- For the callbacks. Each After returns the call's correlation id, or 0. ----

  void BeforeAppend(Change& change, ze_command_list_handle_t handle, const Request& request, ze_event_handle_t& signal,
                    int64_t now);
  uint32_t AfterAppend(Change& change, ze_command_list_handle_t list, bool succeeded);

  // May fill change.lists, which are then to be executed instead.
  void BeforeExecute(Change& change, ze_command_queue_handle_t queue, std::span<const ze_command_list_handle_t> handles,
                     int64_t now);
  uint32_t AfterExecute(Change& change, bool succeeded);

  void OnNewerAppend(ze_command_list_handle_t list);
  void OnUnknownLists(uint32_t count);
  void OnGraphCapture();
  // One of these was cut short.
  void OnOutOfMemory() { recorder_.Count(SourceId::kLevelZero, Loss::kDropped); }

  // It has been made or reset.
  void OnEmptyList(ze_command_list_handle_t list);
  void OnMutableList(ze_command_list_handle_t list);
  void OnCloneList(ze_command_list_handle_t list);
  void OnDestroyList(ze_command_list_handle_t list);
  void OnDestroyQueue(ze_command_queue_handle_t queue);
  void OnDestroyContext(ze_context_handle_t handle);
  void OnEventReuse(ze_event_handle_t event);
  void OnDestroyPool(ze_event_pool_handle_t pool);
  void OnDestroyKernel(ze_kernel_handle_t kernel);
  void OnGroupSize(ze_kernel_handle_t kernel, const std::array<uint32_t, 3>& size);

 private:
  using Lock = std::lock_guard<std::mutex>;

  struct List {
    bool is_known_from_empty = false;
    bool is_opaque = false;  // Its commands are left alone.

    // Set at its first append.
    std::shared_ptr<Context> context;
    std::shared_ptr<Script> script;  // Null if it is immediate.
    uint32_t number = 0;             // Its queue's if it is immediate, and else its own.
    uint16_t device = 0;
    bool can_copy_times = false;
  };

  // These need mutex_.
  bool IsTiming() const { return is_open_ && recorder_.Wants(SourceId::kLevelZero); }
  List& Learn(ze_command_list_handle_t handle);
  std::shared_ptr<Context> FindContext(ze_context_handle_t handle);
  std::optional<Untimed> ChooseEvent(List& list, Command& command, ze_event_handle_t signal);
  void CountUntimed(const List& list, Untimed cause);
  void Begin(Change& change, const std::shared_ptr<Context>& context, uint32_t queue);
  void Follow(Change& change, const List& list, ze_command_queue_handle_t queue, int64_t now);
  void Forget(ze_command_list_handle_t handle);

  uint64_t PollAll(uint32_t up_to, bool is_thorough);

  const Api& api_;
  Recorder& recorder_;
  DeviceLog& log_;

  std::mutex mutex_;
  Devices devices_;
  Harvest harvest_;
  Describer describer_;
  bool is_open_ = false;
  bool has_seen_graph_capture_ = false;
  std::atomic<bool> is_lingering_ = false;
  size_t abandoned_pools_ = 0;
  uint64_t capture_ = 0;
  uint32_t last_correlation_ = 0;
  uint32_t last_queue_ = 0;
  uint32_t last_script_ = 0;
  // Not Abseil's tables, which are unusable after they have failed to grow.
  std::unordered_map<ze_command_list_handle_t, List> lists_;
  std::unordered_map<ze_command_queue_handle_t, uint32_t> queues_;
  std::vector<std::shared_ptr<Context>> contexts_;
};

}  // namespace fleetprof::agent::level_zero

#endif  // FLEETPROF_AGENT_SOURCES_LEVEL_ZERO_TRACER_H_
