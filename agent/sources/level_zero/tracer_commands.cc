// The Tracer's part that changes the application's commands.

#include <algorithm>
#include <iterator>

#include "agent/sources/level_zero/tracer.h"

namespace fleetprof::agent::level_zero {
namespace {

// Beyond this, regular lists get no more events of ours.
constexpr size_t kMostAbandonedPools = 2048;

}  // namespace

Tracer::List& Tracer::Learn(ze_command_list_handle_t handle) {
  List& list = lists_[handle];
  if (list.context != nullptr || list.number != 0) return list;
  ze_context_handle_t context = nullptr;
  ze_device_handle_t device = nullptr;
  ze_bool_t is_immediate = 0;
  uint32_t ordinal = 0;
  const bool is_told = Ok(api_.zeCommandListGetContextHandle(handle, &context)) &&
                       Ok(api_.zeCommandListGetDeviceHandle(handle, &device)) &&
                       Ok(api_.zeCommandListIsImmediate(handle, &is_immediate)) &&
                       (is_immediate != 0 || Ok(api_.zeCommandListGetOrdinal(handle, &ordinal)));
  list.number = is_immediate != 0 ? ++last_queue_ : ++last_script_;
  const std::optional<uint16_t> number = is_told ? devices_.Use(device) : std::nullopt;
  list.is_opaque |= !number;
  if (!is_told) return list;
  list.device = number.value_or(0);
  list.context = FindContext(context);
  if (list.context == nullptr)
    list.context = contexts_.emplace_back(std::make_shared<Context>(api_, harvest_, context));
  if (is_immediate != 0) return list;
  list.script = std::make_shared<Script>(device, ordinal);
  list.can_copy_times = devices_.Computes(device, ordinal);
  return list;
}

std::optional<Untimed> Tracer::ChooseEvent(List& list, Command& command, ze_event_handle_t signal) {
  if (signal != nullptr) {
    ze_event_pool_handle_t pool = nullptr;
    ze_event_pool_flags_t flags = 0;
    if (!Ok(api_.zeEventGetEventPool(signal, &pool)) || pool == nullptr || !Ok(api_.zeEventPoolGetFlags(pool, &flags)))
      return Untimed::kForeignEvent;
    // Behind a barrier, it would give the application the barrier's times.
    if ((flags & (ZE_EVENT_POOL_FLAG_KERNEL_TIMESTAMP | ZE_EVENT_POOL_FLAG_KERNEL_MAPPED_TIMESTAMP)) != 0) {
      command.event = signal;
      command.lenders_pool = pool;
      return std::nullopt;
    }
  }
  if (list.script != nullptr && abandoned_pools_ >= kMostAbandonedPools) return Untimed::kNoEvent;
  command.event =
      list.script != nullptr ? list.context->lasting_events().Take() : list.context->TakePassingEvent(list.number);
  return command.event != nullptr ? std::nullopt : std::optional(Untimed::kNoEvent);
}

// A regular list's command is counted each time that it runs.
void Tracer::CountUntimed(const List& list, Untimed cause) {
  return list.script != nullptr ? list.script->untimed.push_back(cause) : harvest_.Count(cause);
}

void Tracer::Begin(Change& change, const std::shared_ptr<Context>& context, uint32_t queue) {
  if (++last_correlation_ == 0) ++last_correlation_;
  change.context = context;
  change.run = {last_correlation_, queue};
  change.capture = capture_;
  ++context->calls_in_progress;
}

void Tracer::BeforeAppend(Change& change, ze_command_list_handle_t handle, const Request& request,
                          ze_event_handle_t& signal, int64_t now) {
  const Lock lock(mutex_);
  if (!is_open_ || handle == nullptr) return;
  if (!IsTiming()) {
    if (const auto known = lists_.find(handle); known != lists_.end()) known->second.is_known_from_empty = false;
    return;
  }
  List& list = Learn(handle);
  if (list.is_opaque || has_seen_graph_capture_) return CountUntimed(list, Untimed::kOpaqueList);
  // Intel's driver refuses to execute a list of cooperative kernels together with any other, and so with a trailer.
  if (request.is_cooperative && list.script != nullptr && std::exchange(list.can_copy_times, false))
    std::ranges::move(std::exchange(list.script->copied, {}), std::back_inserter(list.script->watched));
  Command command = describer_.Describe(request, list.context->handle(), list.device);
  if (const std::optional<Untimed> cause = ChooseEvent(list, command, signal)) return CountUntimed(list, *cause);
  // What may run out of memory comes before the command is changed, or after AfterAppend has all that it needs.
  const uint64_t hint = devices_.HintAt(list.device, now);
  if (list.script != nullptr) {
    command.work.graph = list.number;
    const bool is_copied = list.can_copy_times && command.lenders_pool == nullptr;
    (is_copied ? list.script->copied : list.script->watched).push_back(command);
  }
  Begin(change, list.context, list.number);
  change.run.hint = hint;
  change.script = list.script;
  change.displaced = command.lenders_pool == nullptr ? std::exchange(signal, command.event) : nullptr;
  change.command = std::move(command);
  // Now, since another thread may see the event signalled and destroy it before this call has returned.
  if (list.script == nullptr && change.command.lenders_pool != nullptr)
    harvest_.Watch(change.command, change.run, list.context->handle());
}

uint32_t Tracer::AfterAppend(Change& change, ze_command_list_handle_t list, bool succeeded) {
  const std::shared_ptr<Context> context = std::move(change.context);
  if (context == nullptr) return 0;
  // This is owed even if the capture has ended meanwhile.
  if (succeeded && change.displaced != nullptr &&
      !Ok(api_.zeCommandListAppendBarrier(list, change.displaced, 0, nullptr)) &&
      !Ok(api_.zeCommandListAppendSignalEvent(list, change.displaced))) {
    log_.Note(
        "The driver refused the commands that signal one of the program's events, so the program may wait for ever.");
  }
  const std::shared_ptr<Script> script = std::move(change.script);
  Command& command = change.command;
  const Lock lock(mutex_);
  --context->calls_in_progress;
  if (change.capture != capture_) change.run.correlation = 0;
  if (script != nullptr) {
    if (succeeded || script->is_stale) return 0;
    const bool was_copied = !script->copied.empty() && script->copied.back().event == command.event;
    (was_copied ? script->copied : script->watched).pop_back();
    if (command.lenders_pool == nullptr) context->lasting_events().Give(command.event);
    return 0;
  }
  if (command.lenders_pool != nullptr) {
    harvest_.Arm(command.event, succeeded);
  } else if (succeeded) {
    context->Await(std::move(command), change.run);
  } else {
    context->GivePassingEvent(command.event);
  }
  return change.run.correlation;
}

void Tracer::BeforeExecute(Change& change, ze_command_queue_handle_t queue,
                           std::span<const ze_command_list_handle_t> handles, int64_t now) {
  change.lists.clear();
  change.watched.clear();
  change.replays.clear();
  const Lock lock(mutex_);
  if (!IsTiming()) return;
  uint32_t& number = queues_[queue];
  if (number == 0) number = ++last_queue_;
  for (ze_command_list_handle_t handle : handles) {
    change.lists.push_back(handle);
    const auto found = lists_.find(handle);
    if (found == lists_.end() || !found->second.is_known_from_empty) harvest_.CountUnknownList();
    if (found == lists_.end() || found->second.script == nullptr) continue;
    if (change.context == nullptr) Begin(change, found->second.context, number);
    // The lists of one call are all of one context, or the driver will refuse them.
    if (change.context == found->second.context) Follow(change, found->second, queue, now);
  }
  if (change.replays.empty()) change.lists.clear();
}

void Tracer::Follow(Change& change, const List& list, ze_command_queue_handle_t queue, int64_t now) {
  Script& script = *list.script;
  for (const Untimed cause : script.untimed) harvest_.Count(cause);
  if (script.copied.empty() && script.watched.empty()) return;
  change.run.hint = devices_.HintAt(list.device, now);
  for (const Command& command : script.watched) {
    if (harvest_.Watch(command, change.run, list.context->handle())) change.watched.push_back(command.event);
  }
  if (script.copied.empty()) return;
  const Trailer trailer = list.context->TakeTrailer(script);
  if (trailer.list == nullptr) return harvest_.Count(Untimed::kReplayedTooOften, script.copied.size());
  change.lists.push_back(trailer.list);
  change.replays.push_back({list.script, trailer, change.run, queue});
}

uint32_t Tracer::AfterExecute(Change& change, bool succeeded) {
  const std::shared_ptr<Context> context = std::move(change.context);
  if (context == nullptr) return 0;
  const Lock lock(mutex_);
  --context->calls_in_progress;
  for (ze_event_handle_t event : change.watched) harvest_.Arm(event, succeeded);
  for (Replay& replay : change.replays) {
    if (change.capture != capture_) replay.run.correlation = 0;
    succeeded ? context->Await(std::move(replay)) : context->Return(*replay.script, replay.trailer);
  }
  change.replays.clear();
  return change.run.correlation;
}

void Tracer::OnNewerAppend(ze_command_list_handle_t list) {
  const Lock lock(mutex_);
  if (IsTiming()) CountUntimed(Learn(list), Untimed::kNewerCall);
}

void Tracer::OnUnknownLists(uint32_t count) {
  const Lock lock(mutex_);
  for (uint32_t i = 0; i < count && IsTiming(); ++i) harvest_.CountUnknownList();
}

}  // namespace fleetprof::agent::level_zero
