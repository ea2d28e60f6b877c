// CUPTI's functions, from the copy that the process has or else from one that is installed. It is never unloaded.
#ifndef FLEETPROF_AGENT_SOURCES_CUPTI_LIBRARY_H_
#define FLEETPROF_AGENT_SOURCES_CUPTI_LIBRARY_H_

#include <cupti_activity.h>
#include <cupti_callbacks.h>
#include <cupti_version.h>

#include <string>

#include "absl/status/statusor.h"
#include "agent/sources/source.h"

namespace fleetprof::agent::cupti {

// What cuptiGetVersion gives for the releases at which something changes.
inline constexpr uint32_t kCuda12_1 = 18;
inline constexpr uint32_t kCuda12_4 = 22;
inline constexpr uint32_t kCuda12_6 = 24;
inline constexpr uint32_t kCuda12_9 = 27;
inline constexpr uint32_t kCuda13_0 = 130000;
inline constexpr uint32_t kCuda13_1Update1 = 130101;
inline constexpr uint32_t kCuda14_0 = 140000;

struct Library {
  // The driver must be initialised: without one, some releases crash at their first call.
  static absl::StatusOr<Library> Find(const SourceContext& context, int driver_version);

  // "CUPTI 13.1", or for CUDA 12 "CUPTI 12 (API 26)".
  std::string Name() const;

  // "CALL failed: CUPTI_ERROR_...", with advice where there is any. OK for CUPTI_SUCCESS.
  absl::Status Check(const char* call, CUptiResult result) const;

  uint32_t version = 0;
  decltype(&cuptiGetResultString) result_string = nullptr;
  decltype(&cuptiGetTimestamp) timestamp = nullptr;
  decltype(&cuptiGetCallbackName) callback_name = nullptr;
  decltype(&cuptiSubscribe) subscribe = nullptr;
  decltype(&cuptiUnsubscribe) unsubscribe = nullptr;
  decltype(&cuptiEnableDomain) enable_domain = nullptr;
  decltype(&cuptiSetThreadIdType) set_thread_id_type = nullptr;
  decltype(&cuptiActivityGetAttribute) get_attribute = nullptr;
  decltype(&cuptiActivitySetAttribute) set_attribute = nullptr;
  decltype(&cuptiActivityRegisterCallbacks) register_callbacks = nullptr;
  decltype(&cuptiActivityEnable) enable = nullptr;
  decltype(&cuptiActivityDisable) disable = nullptr;
  decltype(&cuptiActivityFlushAll) flush_all = nullptr;
  decltype(&cuptiActivityGetNumDroppedRecords) take_dropped_count = nullptr;
  decltype(&cuptiActivityGetNextRecord) next_record = nullptr;
  decltype(&cuptiFinalize) finalize = nullptr;

  // Null in older releases.
  decltype(&cuptiSubscribe_v2) subscribe_by_name = nullptr;
  decltype(&cuptiActivityEnableRuntimeApi) enable_runtime_call = nullptr;
  decltype(&cuptiActivityEnableDriverApi) enable_driver_call = nullptr;
};

}  // namespace fleetprof::agent::cupti

#endif  // FLEETPROF_AGENT_SOURCES_CUPTI_LIBRARY_H_
