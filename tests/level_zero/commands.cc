// The stand-in's events, lists and queues.

#include <chrono>
#include <cstring>

#include "tests/level_zero/objects.h"

namespace standin {
namespace {

using ListHandle = ze_command_list_handle_t;
using EventHandle = ze_event_handle_t;

template <typename T, typename Given>
ze_result_t Tell(T* answer, Given given) {
  *answer = static_cast<T>(given);
  return kOk;
}

ze_result_t Append(ListHandle handle, Step step, uint32_t wait_count = 0, EventHandle* waits = nullptr) {
  auto& list = Get<List>(handle);
  if (Value("refuse_appends") != 0) return ZE_RESULT_ERROR_OUT_OF_DEVICE_MEMORY;
  Require(!list.is_closed, "a list was given a command after it was closed");
  if (step.signal != nullptr)
    Require(Get<Event>(step.signal).context == list.context, "an event is of another context");
  step.waits.assign(waits, waits + wait_count);
  step.is_barrier |= list.is_in_order;
  list.engine != nullptr ? list.engine->Submit(std::move(step)) : list.steps.push_back(std::move(step));
  return kOk;
}

// Any kernel takes a word, a number to mix into it, and how many microseconds to take first. With no number it adds 1.
ze_result_t Launch(ListHandle list, ze_kernel_handle_t kernel, const ze_group_count_t* /*groups*/, EventHandle signal,
                   uint32_t wait_count, EventHandle* waits) {
  if (kIsEmpty) {
    if (signal == nullptr) return kOk;
    Get<Event>(signal).is_signalled.store(true, std::memory_order_release);
    return kOk;
  }
  const auto work = [arguments = Get<Kernel>(kernel).arguments]() mutable {
    std::this_thread::sleep_for(std::chrono::microseconds(arguments[2]));
    auto* const word = reinterpret_cast<uint32_t*>(arguments[0]);  // NOLINT(performance-no-int-to-ptr)
    if (word != nullptr) *word = arguments[1] == 0 ? *word + 1 : *word * 31 + arguments[1];
  };
  return Append(list, {work, signal}, wait_count, waits);
}

ze_kernel_timestamp_result_t TimesOf(EventHandle handle) {
  const auto& event = Get<Event>(handle);
  Require((Get<Pool>(event.pool).flags & ZE_EVENT_POOL_FLAG_KERNEL_TIMESTAMP) != 0, "an event has no timestamps");
  return {.global = {event.start, event.end}, .context = {1, 2}};
}

void Reset(const void* handle) {
  auto& event = Get<Event>(handle);
  event.is_signalled.store(false, std::memory_order_release);
  event.start.store(0, std::memory_order_relaxed);
  event.end.store(0, std::memory_order_relaxed);
}

template <typename Handle>
ze_result_t MakeEngine(ze_context_handle_t context, ze_device_handle_t device, const ze_command_queue_desc_t* wanted,
                       Handle* handle) {
  auto& list = Make<List>("lists", context, handle);
  list.device = device;
  list.ordinal = wanted->ordinal;
  list.is_in_order = (wanted->flags & ZE_COMMAND_QUEUE_FLAG_IN_ORDER) != 0;
  list.engine = std::make_unique<Engine>(device);
  return kOk;
}

void FillLifetime(ze_command_list_dditable_t& table) {
  table.pfnCreate = [](ze_context_handle_t context, ze_device_handle_t device, const ze_command_list_desc_t* wanted,
                       ListHandle* handle) {
    auto& list = Make<List>("lists", context, handle);
    list.device = device;
    list.ordinal = wanted->commandQueueGroupOrdinal;
    list.is_in_order = (wanted->flags & ZE_COMMAND_LIST_FLAG_IN_ORDER) != 0;
    return kOk;
  };
  table.pfnCreateImmediate = MakeEngine;
  table.pfnDestroy = [](auto list) { return Destroy(list); };
  table.pfnClose = [](ListHandle list) { return Tell(&Get<List>(list).is_closed, true); };
  table.pfnReset = [](ListHandle list) {
    Get<List>(list).steps.clear();
    return Tell(&Get<List>(list).is_closed, false);
  };
  table.pfnHostSynchronize = [](ListHandle list, uint64_t timeout) { return Get<List>(list).engine->Wait(timeout); };
  table.pfnGetDeviceHandle = [](ListHandle list, auto* device) { return Tell(device, Get<List>(list).device); };
  table.pfnGetContextHandle = [](ListHandle list, auto* context) {
    return Tell(context, const_cast<void*>(Get<List>(list).context));
  };
  table.pfnGetOrdinal = [](ListHandle list, auto* ordinal) { return Tell(ordinal, Get<List>(list).ordinal); };
  table.pfnIsImmediate = [](ListHandle list, auto* answer) { return Tell(answer, Get<List>(list).engine != nullptr); };
}

}  // namespace

void Fill(ze_event_pool_dditable_t& table) {
  table.pfnCreate = [](ze_context_handle_t context, const ze_event_pool_desc_t* wanted, auto, auto, auto* pool) {
    RequireAlive(context);
    if (Value("refuse_pools") != 0) return ZE_RESULT_ERROR_OUT_OF_DEVICE_MEMORY;
    return Tell(&Make<Pool>("pools", context, pool).flags, wanted->flags);
  };
  table.pfnDestroy = [](auto pool) { return Destroy(pool); };
  table.pfnGetFlags = [](ze_event_pool_handle_t pool, auto* flags) { return Tell(flags, Get<Pool>(pool).flags); };
}

void Fill(ze_event_dditable_t& table) {
  table.pfnCreate = [](ze_event_pool_handle_t pool, auto, EventHandle* event) {
    return Tell(&Make<Event>("events", Get<Pool>(pool).context, event).pool, pool);
  };
  table.pfnDestroy = [](auto event) { return Destroy(event); };
  table.pfnHostSignal = [](EventHandle event) {
    Get<Event>(event).is_signalled = true;
    return kOk;
  };
  table.pfnHostSynchronize = [](EventHandle event, uint64_t timeout) { return Get<Event>(event).Wait(timeout); };
  table.pfnQueryStatus = [](EventHandle event) { return Get<Event>(event).Wait(0); };
  table.pfnHostReset = [](EventHandle event) {
    Reset(event);
    return kOk;
  };
  table.pfnQueryKernelTimestamp = [](EventHandle event, ze_kernel_timestamp_result_t* times) {
    return Get<Event>(event).is_signalled ? Tell(times, TimesOf(event)) : ZE_RESULT_NOT_READY;
  };
  table.pfnGetEventPool = [](EventHandle event, auto* pool) { return Tell(pool, Get<Event>(event).pool); };
}

void Fill(ze_fence_dditable_t& table) {
  table.pfnCreate = [](ze_command_queue_handle_t queue, auto, ze_fence_handle_t* fence) {
    Make<Event>("fences", Get<List>(queue).context, fence);
    return kOk;
  };
  table.pfnDestroy = [](auto fence) { return Destroy(fence); };
  table.pfnHostSynchronize = [](ze_fence_handle_t fence, uint64_t timeout) { return Get<Event>(fence).Wait(timeout); };
}

void Fill(ze_command_queue_dditable_t& table) {
  table.pfnCreate = MakeEngine;
  table.pfnDestroy = [](auto queue) { return Destroy(queue); };
  table.pfnSynchronize = [](ze_command_queue_handle_t queue, uint64_t timeout) {
    return Get<List>(queue).engine->Wait(timeout);
  };
  table.pfnExecuteCommandLists = [](ze_command_queue_handle_t handle, uint32_t count, ListHandle* lists,
                                    ze_fence_handle_t fence) {
    auto& queue = Get<List>(handle);
    if (Value("refuse_executions") != 0) return ZE_RESULT_ERROR_OUT_OF_DEVICE_MEMORY;
    for (uint32_t i = 0; i < count; ++i) {
      const auto& list = Get<List>(lists[i]);
      Require(list.is_closed && list.ordinal == queue.ordinal, "a list is open, or for another engine");
      if (list.is_cooperative != Get<List>(lists[0]).is_cooperative) return ZE_RESULT_ERROR_INVALID_COMMAND_LIST_TYPE;
      for (const Step& step : list.steps) queue.engine->Submit(step);
    }
    if (fence != nullptr) queue.engine->Submit({.signal = fence, .is_barrier = true});
    return kOk;
  };
}

void Fill(ze_command_list_dditable_t& table, ze_api_version_t version) {
  FillLifetime(table);
  table.pfnAppendLaunchKernel = Launch;
  table.pfnAppendLaunchCooperativeKernel = [](ListHandle list, auto... rest) {
    Get<List>(list).is_cooperative = true;
    return Launch(list, rest...);
  };
  table.pfnAppendBarrier = [](ListHandle list, EventHandle signal, auto... waits) {
    return Append(list, {.signal = signal, .is_barrier = true}, waits...);
  };
  table.pfnAppendMemoryCopy = [](ListHandle list, void* to, const void* from, size_t size, EventHandle signal,
                                 auto... waits) {
    return Append(list, {[=] { std::memcpy(to, from, size); }, signal}, waits...);
  };
  table.pfnAppendMemoryFill = [](ListHandle list, void* to, const void* pattern, size_t, size_t size,
                                 EventHandle signal, auto... waits) {
    return Append(list, {[=, byte = *static_cast<const char*>(pattern)] { std::memset(to, byte, size); }, signal},
                  waits...);
  };
  table.pfnAppendSignalEvent = [](ListHandle list, EventHandle signal) { return Append(list, {.signal = signal}); };
  table.pfnAppendWaitOnEvents = [](ListHandle list, auto... waits) { return Append(list, {}, waits...); };
  table.pfnAppendEventReset = [](ListHandle list, EventHandle event) { return Append(list, {[=] { Reset(event); }}); };
  table.pfnAppendQueryKernelTimestamps = [](ListHandle list, uint32_t count, EventHandle* given, void* to, auto,
                                            EventHandle signal, auto... waits) {
    Require(Get<List>(list).ordinal != kCopyOnlyOrdinal, "a copy engine was asked for timestamps");
    const auto work = [to, events = std::vector(given, given + count)] {
      for (size_t i = 0; i < events.size(); ++i) static_cast<ze_kernel_timestamp_result_t*>(to)[i] = TimesOf(events[i]);
    };
    return Append(list, {work, signal}, waits...);
  };
  if (version < ZE_MAKE_VERSION(1, 14)) return;
  // zeCommandListAppendLaunchKernelWithArguments, which is the 38th entry in a newer loader's table.
  using WithArguments = ze_result_t (*)(ListHandle, ze_kernel_handle_t, ze_group_count_t, ze_group_count_t, void**,
                                        const void*, EventHandle, uint32_t, EventHandle*);
  const WithArguments launch = [](ListHandle list, ze_kernel_handle_t kernel, auto, auto, auto, auto,
                                  EventHandle signal,
                                  auto... waits) { return Launch(list, kernel, nullptr, signal, waits...); };
  static char* volatile beyond = nullptr;  // So that the compiler does not hold it to our header's table.
  beyond = reinterpret_cast<char*>(&table);
  std::memcpy(beyond + 37 * sizeof launch, static_cast<const void*>(&launch), sizeof launch);
}

void Fill(ze_command_list_exp_dditable_t& table) {
  table.pfnGetNextCommandIdExp = [](ListHandle list, auto, uint64_t* id) {
    return Tell(id, Get<List>(list).steps.size());
  };
  table.pfnUpdateMutableCommandSignalEventExp = [](ListHandle list, uint64_t id, EventHandle signal) {
    return Tell(&Get<List>(list).steps.at(id).signal, signal);
  };
}

}  // namespace standin
