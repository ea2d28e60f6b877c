// The functions of the Level Zero loader that the application has loaded. Nothing here initialises it.
#ifndef FLEETPROF_AGENT_SOURCES_LEVEL_ZERO_API_H_
#define FLEETPROF_AGENT_SOURCES_LEVEL_ZERO_API_H_

#include <layers/zel_tracing_api.h>
#include <layers/zel_tracing_register_cb.h>
#include <loader/ze_loader.h>
#include <ze_api.h>

#include "absl/status/statusor.h"
#include "agent/sources/loaded_library.h"

namespace fleetprof::agent::level_zero {

#define FLEETPROF_ZE_FUNCTIONS(EACH)             \
  EACH(zeCommandListAppendBarrier)               \
  EACH(zeCommandListAppendQueryKernelTimestamps) \
  EACH(zeCommandListAppendSignalEvent)           \
  EACH(zeCommandListClose)                       \
  EACH(zeCommandListCreate)                      \
  EACH(zeCommandListDestroy)                     \
  EACH(zeCommandListGetContextHandle)            \
  EACH(zeCommandListGetDeviceHandle)             \
  EACH(zeCommandListGetOrdinal)                  \
  EACH(zeCommandListIsImmediate)                 \
  EACH(zeDeviceGet)                              \
  EACH(zeDeviceGetCommandQueueGroupProperties)   \
  EACH(zeDeviceGetGlobalTimestamps)              \
  EACH(zeDeviceGetMemoryProperties)              \
  EACH(zeDeviceGetProperties)                    \
  EACH(zeDeviceGetSubDevices)                    \
  EACH(zeDriverGet)                              \
  EACH(zeEventCreate)                            \
  EACH(zeEventDestroy)                           \
  EACH(zeEventGetEventPool)                      \
  EACH(zeEventHostReset)                         \
  EACH(zeEventHostSynchronize)                   \
  EACH(zeEventPoolCreate)                        \
  EACH(zeEventPoolDestroy)                       \
  EACH(zeEventPoolGetFlags)                      \
  EACH(zeEventQueryKernelTimestamp)              \
  EACH(zeKernelGetName)                          \
  EACH(zeKernelGetProperties)                    \
  EACH(zeMemAllocHost)                           \
  EACH(zeMemFree)                                \
  EACH(zeMemGetAllocProperties)                  \
  EACH(zelDisableTracingLayer)                   \
  EACH(zelEnableTracingLayer)                    \
  EACH(zelTracerCreate)                          \
  EACH(zelTracerSetEnabled)

struct Api {
  static constexpr char kAbsent[] = "Level Zero's loader is not loaded";

  static bool IsLoaded(ForkGate& fork_gate);

  // UNAVAILABLE if it is not loaded.
  static absl::StatusOr<Api> Bind(ForkGate& fork_gate);

  LoadedLibrary loader;

// NOLINTNEXTLINE(bugprone-macro-parentheses): it declares a member.
#define FLEETPROF_ZE_MEMBER(name) decltype(&::name) name = nullptr;
  FLEETPROF_ZE_FUNCTIONS(FLEETPROF_ZE_MEMBER)
#undef FLEETPROF_ZE_MEMBER
};

inline bool Ok(ze_result_t result) { return result == ZE_RESULT_SUCCESS; }

}  // namespace fleetprof::agent::level_zero

#endif  // FLEETPROF_AGENT_SOURCES_LEVEL_ZERO_API_H_
