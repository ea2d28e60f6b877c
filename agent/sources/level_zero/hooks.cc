#include "agent/sources/level_zero/hooks.h"

#include <sys/syscall.h>
#include <unistd.h>

#include <string_view>

#include "absl/strings/str_cat.h"
#include "agent/out_of_memory/survive.h"

namespace fleetprof::agent::level_zero {
namespace {

using Thread = Hooks::Thread;
using Callback = void (*)(void* params, ze_result_t result, void* hooks, void** instance);

// The first member of any call's parameters points to its first argument.
struct OnList {
  ze_command_list_handle_t* phCommandList;
};

constexpr auto kNothing = [](auto&&...) {};

// Nothing may be thrown into the layer.
template <typename Work>
void OrCountLoss(Hooks& hooks, Work work) {
  if (!Survives(work)) hooks.tracer.OnOutOfMemory();
}

void RecordCall(Hooks& hooks, const Thread& thread, const WorkName& name, uint32_t correlation) {
  if (!hooks.records_calls.load(std::memory_order_relaxed)) return;
  hooks.log.records().Append({{.queue = thread.id, .kind = WorkKind::kCall},
                              static_cast<uint64_t>(thread.call_start),
                              static_cast<uint64_t>(MonotonicNanos()),
                              correlation},
                             name);
}

class Registrar {
 public:
  Registrar(const Api& api, zel_tracer_handle_t tracer) : api_(api), tracer_(tracer) {}

  // Hooks zeNAME, and records its calls. `Before` takes (Tracer&, Thread&, Params&). `After` takes whether it succeeded
  // too, and may return a correlation id.
  // The layer tells a callback nothing of its call, so each use of this needs callbacks of its own: hence `kLine`.
  template <typename Params, int kLine = 0, typename Before, typename After>
  void Call(std::string_view name, Before /*before*/, After /*after*/) {
    static const KernelName* const call = new KernelName(absl::StrCat("ze", name));
    Set(name, ZEL_REGISTER_PROLOGUE, [](void* params, ze_result_t, void* given, void** instance) {
      auto& hooks = *static_cast<Hooks*>(given);
      Thread* const thread = hooks.ThisThread();
      *instance = thread;
      if (thread == nullptr) return;
      thread->call_start = MonotonicNanos();
      OrCountLoss(hooks, [&] { Before()(hooks.tracer, *thread, *static_cast<Params*>(params)); });
    });
    Set(name, ZEL_REGISTER_EPILOGUE, [](void* params, ze_result_t result, void* given, void** instance) {
      auto& hooks = *static_cast<Hooks*>(given);
      auto* const thread = static_cast<Thread*>(*instance);
      if (thread == nullptr) return;
      const auto after = [&] { return After()(hooks.tracer, *thread, *static_cast<Params*>(params), Ok(result)); };
      uint32_t correlation = 0;
      OrCountLoss(hooks, [&] {
        if constexpr (std::is_void_v<decltype(after())>) {
          after();
        } else {
          correlation = after();
        }
        RecordCall(hooks, *thread, call->name, correlation);
        hooks.tracer.LeaveIfIdle();
      });
    });
  }

  // Hooks one side of a call that is too frequent or too dull to record. `Do` takes (Tracer&, Params&). After a call,
  // it runs only if that succeeded.
  template <typename Params, typename Do>
  void Quietly(std::string_view name, zel_tracer_reg_t side, Do /*action*/) {
    Set(name, side, [](void* params, ze_result_t result, void* given, void**) {
      auto& hooks = *static_cast<Hooks*>(given);
      if (!Ok(result) || hooks.ThisThread() == nullptr) return;
      OrCountLoss(hooks, [&] { Do()(hooks.tracer, *static_cast<Params*>(params)); });
    });
  }

  // `Describe` turns the parameters into a Request.
  template <typename Params, typename Describe>
  void Append(std::string_view name, Describe /*describe*/) {
    Call<Params>(
        name,
        [](Tracer& tracer, Thread& thread, Params& p) {
          tracer.BeforeAppend(thread.change, *p.phCommandList, Describe()(p), *p.phSignalEvent, thread.call_start);
        },
        [](Tracer& tracer, Thread& thread, Params& p, bool succeeded) {
          return tracer.AfterAppend(thread.change, *p.phCommandList, succeeded);
        });
  }

 private:
  // Callbacks differ only in what their first argument points to.
  void Set(std::string_view name, zel_tracer_reg_t side, Callback callback) {
    ze_result_t (*set)(zel_tracer_handle_t, zel_tracer_reg_t, Callback) = nullptr;
    if (api_.loader.Bind(absl::StrCat("zelTracer", name, "RegisterCallback").c_str(), set))
      set(tracer_, side, callback);
  }

  const Api& api_;
  zel_tracer_handle_t tracer_;
};

Request Copy(const void* to, const void* from, uint64_t bytes) {
  return {.kind = WorkKind::kCopy, .bytes = bytes, .from = from, .to = to};
}

uint64_t Volume(const ze_copy_region_t* region) {
  return region != nullptr ? uint64_t{region->width} * std::max(region->height, 1U) * std::max(region->depth, 1U) : 0;
}

void RegisterAppends(Registrar& on) {
  const auto launch = [](auto& p) { return Request{.kernel = *p.phKernel, .groups = *p.ppLaunchFuncArgs}; };
  const auto barrier = [](auto&) { return Request{.kind = WorkKind::kBarrier}; };
  const auto copy = [](auto& p) { return Copy(*p.pdstptr, *p.psrcptr, *p.psize); };
  const auto between_images = [](auto&) { return Copy(nullptr, nullptr, 0); };
  const auto from_image = [](auto& p) { return Copy(*p.pdstptr, nullptr, 0); };
  const auto to_image = [](auto& p) { return Copy(nullptr, *p.psrcptr, 0); };
#define FLEETPROF_APPEND(Name, name, describe) \
  on.Append<ze_command_list_append_##name##_params_t>("CommandListAppend" #Name, describe)
  FLEETPROF_APPEND(LaunchKernel, launch_kernel, launch);
  FLEETPROF_APPEND(LaunchCooperativeKernel, launch_cooperative_kernel, [](auto& p) {
    return (Request{.kernel = *p.phKernel, .groups = *p.ppLaunchFuncArgs, .is_cooperative = true});
  });
  // The counts of these two are in the device's memory.
  FLEETPROF_APPEND(LaunchKernelIndirect, launch_kernel_indirect,
                   [](auto& p) { return Request{.kernel = *p.phKernel}; });
  FLEETPROF_APPEND(LaunchMultipleKernelsIndirect, launch_multiple_kernels_indirect, [](auto& p) {
    return Request{.kernel = *p.pnumKernels > 0 && *p.pphKernels != nullptr ? **p.pphKernels : nullptr};
  });
  FLEETPROF_APPEND(Barrier, barrier, barrier);
  FLEETPROF_APPEND(MemoryRangesBarrier, memory_ranges_barrier, barrier);
  FLEETPROF_APPEND(MemoryFill, memory_fill,
                   [](auto& p) { return (Request{.kind = WorkKind::kFill, .bytes = *p.psize, .to = *p.pptr}); });
  FLEETPROF_APPEND(MemoryCopy, memory_copy, copy);
  FLEETPROF_APPEND(MemoryCopyFromContext, memory_copy_from_context, copy);
  FLEETPROF_APPEND(MemoryCopyRegion, memory_copy_region,
                   [](auto& p) { return Copy(*p.pdstptr, *p.psrcptr, Volume(*p.pdstRegion)); });
  FLEETPROF_APPEND(ImageCopy, image_copy, between_images);
  FLEETPROF_APPEND(ImageCopyRegion, image_copy_region, between_images);
  FLEETPROF_APPEND(ImageCopyToMemory, image_copy_to_memory, from_image);
  FLEETPROF_APPEND(ImageCopyToMemoryExt, image_copy_to_memory_ext, from_image);
  FLEETPROF_APPEND(ImageCopyFromMemory, image_copy_from_memory, to_image);
  FLEETPROF_APPEND(ImageCopyFromMemoryExt, image_copy_from_memory_ext, to_image);
#undef FLEETPROF_APPEND
}

void RegisterSubmissions(Registrar& on) {
  using Execute = ze_command_queue_execute_command_lists_params_t;
  on.Call<Execute>(
      "CommandQueueExecuteCommandLists",
      [](Tracer& tracer, Thread& thread, Execute& p) {
        if (*p.pphCommandLists == nullptr) return;
        tracer.BeforeExecute(thread.change, *p.phCommandQueue, {*p.pphCommandLists, *p.pnumCommandLists},
                             thread.call_start);
        if (thread.change.lists.empty()) return;
        *p.pphCommandLists = thread.change.lists.data();
        *p.pnumCommandLists = static_cast<uint32_t>(thread.change.lists.size());
      },
      [](Tracer& tracer, Thread& thread, Execute&, bool succeeded) {
        return tracer.AfterExecute(thread.change, succeeded);
      });

  const auto count_lists = [](Tracer& tracer, Thread&, auto& p, bool) { tracer.OnUnknownLists(*p.pnumCommandLists); };
  using Nested = ze_command_list_immediate_append_command_lists_exp_params_t;
  on.Call<Nested>("CommandListImmediateAppendCommandListsExp", kNothing, count_lists);

  // These are newer than our headers, so only their first argument is known.
  const auto count = [](Tracer& tracer, Thread&, OnList& p, bool succeeded) {
    if (succeeded) tracer.OnNewerAppend(*p.phCommandList);
  };
  const auto count_one_list = [](Tracer& tracer, Thread&, OnList&, bool) { tracer.OnUnknownLists(1); };
  on.Call<OnList, __LINE__>("CommandListAppendLaunchKernelWithArguments", kNothing, count);
  on.Call<OnList, __LINE__>("CommandListAppendLaunchKernelWithParameters", kNothing, count);
  on.Call<OnList, __LINE__>("CommandListAppendMemoryCopyWithParameters", kNothing, count);
  on.Call<OnList, __LINE__>("CommandListAppendMemoryFillWithParameters", kNothing, count);
  on.Call<OnList, __LINE__>("CommandListImmediateAppendCommandListsWithParameters", kNothing, count_one_list);
  on.Call<OnList, __LINE__>("CommandListAppendGraphExt", kNothing, count_one_list);
  for (const char* name : {"CommandListBeginGraphCaptureExt", "CommandListBeginCaptureIntoGraphExt"})
    on.Quietly<OnList>(name, ZEL_REGISTER_PROLOGUE, [](Tracer& tracer, OnList&) { tracer.OnGraphCapture(); });
}

void RegisterLifetimes(Registrar& on) {
  constexpr zel_tracer_reg_t kBefore = ZEL_REGISTER_PROLOGUE;
  constexpr zel_tracer_reg_t kAfter = ZEL_REGISTER_EPILOGUE;
  on.Call<ze_command_list_create_params_t>("CommandListCreate", kNothing,
                                           [](Tracer& tracer, Thread&, auto& p, bool made) {
                                             if (made) tracer.OnEmptyList(**p.pphCommandList);
                                           });
  on.Call<OnList, __LINE__>("CommandListReset", kNothing, [](Tracer& tracer, Thread&, OnList& p, bool succeeded) {
    if (succeeded) tracer.OnEmptyList(*p.phCommandList);
  });
  on.Quietly<OnList>("CommandListDestroy", kBefore,
                     [](Tracer& tracer, auto& p) { tracer.OnDestroyList(*p.phCommandList); });
  on.Quietly<OnList>("CommandListCreateCloneExp", kBefore,
                     [](Tracer& tracer, auto& p) { tracer.OnCloneList(*p.phCommandList); });
  for (const char* name : {"CommandListGetNextCommandIdExp", "CommandListGetNextCommandIdWithKernelsExp"})
    on.Quietly<OnList>(name, kBefore, [](Tracer& tracer, auto& p) { tracer.OnMutableList(*p.phCommandList); });
  on.Quietly<ze_command_queue_destroy_params_t>(
      "CommandQueueDestroy", kBefore, [](Tracer& tracer, auto& p) { tracer.OnDestroyQueue(*p.phCommandQueue); });
  on.Quietly<ze_context_destroy_params_t>("ContextDestroy", kBefore,
                                          [](Tracer& tracer, auto& p) { tracer.OnDestroyContext(*p.phContext); });
  const auto reuse = [](Tracer& tracer, auto& p) { tracer.OnEventReuse(*p.phEvent); };
  on.Quietly<ze_event_destroy_params_t>("EventDestroy", kBefore, reuse);
  on.Quietly<ze_event_host_reset_params_t>("EventHostReset", kBefore, reuse);
  on.Quietly<ze_command_list_append_event_reset_params_t>("CommandListAppendEventReset", kBefore, reuse);
  on.Quietly<ze_event_pool_destroy_params_t>("EventPoolDestroy", kBefore,
                                             [](Tracer& tracer, auto& p) { tracer.OnDestroyPool(*p.phEventPool); });
  on.Quietly<ze_kernel_destroy_params_t>("KernelDestroy", kBefore,
                                         [](Tracer& tracer, auto& p) { tracer.OnDestroyKernel(*p.phKernel); });
  on.Quietly<ze_kernel_set_group_size_params_t>("KernelSetGroupSize", kAfter, [](Tracer& tracer, auto& p) {
    tracer.OnGroupSize(*p.phKernel, {*p.pgroupSizeX, *p.pgroupSizeY, *p.pgroupSizeZ});
  });
}

// Those that wait, allocate or compile. Polls, getters and kernels' arguments are left out: they are many, and quick.
void RegisterOtherCalls(Registrar& on) {
#define FLEETPROF_CALL(Name) on.Call<OnList, __LINE__>(#Name, kNothing, kNothing)
  FLEETPROF_CALL(CommandListAppendMemoryPrefetch);
  FLEETPROF_CALL(CommandListAppendSignalEvent);
  FLEETPROF_CALL(CommandListAppendWaitOnEvents);
  FLEETPROF_CALL(CommandListClose);
  FLEETPROF_CALL(CommandListCreateImmediate);
  FLEETPROF_CALL(CommandListHostSynchronize);
  FLEETPROF_CALL(CommandQueueCreate);
  FLEETPROF_CALL(CommandQueueSynchronize);
  FLEETPROF_CALL(ContextEvictMemory);
  FLEETPROF_CALL(ContextMakeMemoryResident);
  FLEETPROF_CALL(EventHostSynchronize);
  FLEETPROF_CALL(EventPoolCreate);
  FLEETPROF_CALL(FenceHostSynchronize);
  FLEETPROF_CALL(KernelCreate);
  FLEETPROF_CALL(MemAllocDevice);
  FLEETPROF_CALL(MemAllocHost);
  FLEETPROF_CALL(MemAllocShared);
  FLEETPROF_CALL(MemFree);
  FLEETPROF_CALL(MemOpenIpcHandle);
  FLEETPROF_CALL(ModuleCreate);
#undef FLEETPROF_CALL
}

}  // namespace

Hooks::Thread::Thread() : id(static_cast<uint32_t>(syscall(SYS_gettid))) {}

void Register(const Api& api, zel_tracer_handle_t tracer) {
  Registrar on(api, tracer);
  RegisterAppends(on);
  RegisterSubmissions(on);
  RegisterLifetimes(on);
  RegisterOtherCalls(on);
}

}  // namespace fleetprof::agent::level_zero
