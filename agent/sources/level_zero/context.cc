#include "agent/sources/level_zero/context.h"

#include <algorithm>

namespace fleetprof::agent::level_zero {
namespace {

constexpr uint32_t kMaxTrailersOfList = 128;
constexpr uint64_t kLongestTrailerWaitNs = 1'000'000'000;
constexpr size_t kRecycledAtOnce = 8;
constexpr ze_host_mem_alloc_desc_t kHostMemory{.stype = ZE_STRUCTURE_TYPE_HOST_MEM_ALLOC_DESC};

}  // namespace

ze_event_handle_t Context::TakePassingEvent(uint32_t queue) {
  // That is cheaper than making more.
  if (!passing_.has_free()) Poll(pending_[queue], kRecycledAtOnce, false);
  return passing_.Take();
}

Trailer Context::TakeTrailer(Script& script) {
  if (script.idle_trailers.empty() && script.busy_trailers > 0) Poll(kRecycledAtOnce, false);
  Trailer trailer;
  if (!script.idle_trailers.empty()) {
    trailer = script.idle_trailers.back();
    script.idle_trailers.pop_back();
    api_.zeEventHostReset(trailer.done);
  } else if (script.busy_trailers == kMaxTrailersOfList || !Build(script, trailer)) {
    Destroy(trailer);
    return {};
  }
  ++script.busy_trailers;
  return trailer;
}

// It neither waits for an event nor resets one, so nothing that happens to ours can hold up the application's queue.
bool Context::Build(const Script& script, Trailer& trailer) {
  std::vector<ze_event_handle_t> events;
  events.reserve(script.copied.size());
  for (const Command& command : script.copied) events.push_back(command.event);
  const ze_command_list_desc_t wanted{.stype = ZE_STRUCTURE_TYPE_COMMAND_LIST_DESC,
                                      .commandQueueGroupOrdinal = script.ordinal};
  const auto barrier = [&](ze_event_handle_t signal) {
    return Ok(api_.zeCommandListAppendBarrier(trailer.list, signal, 0, nullptr));
  };
  trailer.done = passing_.Take();
  return trailer.done != nullptr &&
         Ok(api_.zeMemAllocHost(handle_, &kHostMemory, events.size() * sizeof *trailer.times, 64,
                                reinterpret_cast<void**>(&trailer.times))) &&
         Ok(api_.zeCommandListCreate(handle_, script.device, &wanted, &trailer.list)) && barrier(nullptr) &&
         Ok(api_.zeCommandListAppendQueryKernelTimestamps(trailer.list, static_cast<uint32_t>(events.size()),
                                                          events.data(), trailer.times, nullptr, nullptr, 0,
                                                          nullptr)) &&
         barrier(trailer.done) && Ok(api_.zeCommandListClose(trailer.list));
}

void Context::Destroy(const Trailer& trailer) {
  if (trailer.list != nullptr) api_.zeCommandListDestroy(trailer.list);
  if (trailer.times != nullptr) api_.zeMemFree(handle_, trailer.times);
  if (trailer.done != nullptr) passing_.Give(trailer.done);
}

void Context::Return(Script& script, const Trailer& trailer) {
  script.idle_trailers.push_back(trailer);
  --script.busy_trailers;
  FreeIfUnused(script);
}

void Context::Drop(Script& script) {
  script.is_dropped = true;
  FreeIfUnused(script);
}

void Context::Abandon(Script& script) {
  for (const std::vector<Command>* commands : {&script.copied, &script.watched}) {
    for (const Command& command : *commands) {
      if (command.lenders_pool == nullptr) lasting_.Abandon(command.event);
    }
  }
  script.is_stale = true;
  Drop(script);
}

void Context::FreeIfUnused(Script& script) {
  if (!script.is_dropped) return;
  for (const Trailer& trailer : std::exchange(script.idle_trailers, {})) Destroy(trailer);
  if (script.busy_trailers > 0 || script.is_stale) return;
  for (const Command& command : std::exchange(script.copied, {})) lasting_.Give(command.event);
  for (const Command& command : std::exchange(script.watched, {})) {
    if (command.lenders_pool != nullptr) continue;
    harvest_.Settle(command.event);
    lasting_.Give(command.event);
  }
}

size_t Context::Poll(std::deque<Pending>& queue, size_t limit, bool is_thorough) {
  const auto take = [&](const Pending& pending) {
    if (!harvest_.TryRecord(pending.command, pending.run)) return false;
    passing_.Give(pending.command.event);
    return true;
  };
  size_t taken = 0;
  for (; taken < limit && !queue.empty() && take(queue.front()); ++taken) queue.pop_front();
  if (is_thorough && taken < limit) std::erase_if(queue, take);
  return taken;
}

bool Context::Poll(size_t limit, bool is_thorough) {
  size_t taken = 0;
  for (auto& [number, queue] : pending_) taken += Poll(queue, limit - taken, is_thorough);
  if (taken < limit) std::erase_if(pending_, [](const auto& entry) { return entry.second.empty(); });
  for (auto replay = replays_.begin(); replay != replays_.end() && taken < limit;) {
    const ze_result_t result = api_.zeEventHostSynchronize(replay->trailer.done, 0);
    if (result == ZE_RESULT_NOT_READY) {
      ++replay;
      continue;
    }
    const std::vector<Command>& commands = replay->script->copied;
    for (size_t i = 0; i < commands.size(); ++i)
      harvest_.Record(commands[i], replay->run, Ok(result) ? replay->trailer.times[i] : ze_kernel_timestamp_result_t{});
    taken += commands.size();
    Return(*replay->script, replay->trailer);
    replay = replays_.erase(replay);
  }
  return taken >= limit;
}

uint64_t Context::CountWaiting(uint32_t up_to) const {
  const auto is_meant = [&](const Run& run) { return run.correlation != 0 && run.correlation <= up_to; };
  uint64_t waiting = 0;
  for (const auto& [number, queue] : pending_) waiting += std::ranges::count_if(queue, is_meant, &Pending::run);
  for (const Replay& replay : replays_) waiting += is_meant(replay.run) ? replay.script->copied.size() : 0;
  return waiting;
}

void Context::WaitForTrailers(ze_command_queue_handle_t queue) {
  for (const Replay& replay : replays_) {
    if (queue != nullptr && replay.queue != queue) continue;
    if (!Ok(api_.zeEventHostSynchronize(replay.trailer.done, kLongestTrailerWaitNs))) break;
  }
  Poll(SIZE_MAX, true);
}

void Context::EndCapture() {
  Poll(SIZE_MAX, true);
  for (auto& [number, queue] : pending_) {
    for (Pending& pending : queue) pending.run.correlation = 0;
  }
  for (Replay& replay : replays_) replay.run.correlation = 0;
}

size_t Context::Destroy() {
  WaitForTrailers(nullptr);
  return pending_.empty() && replays_.empty() ? passing_.Destroy() + lasting_.Destroy() : 0;
}

}  // namespace fleetprof::agent::level_zero
