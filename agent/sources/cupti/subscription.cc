#include "agent/sources/cupti/subscription.h"

#include <cupti_driver_cbid.h>
#include <cupti_runtime_cbid.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <utility>

#include "agent/sources/cupti/buffers.h"

namespace fleetprof::agent::cupti {
namespace {

// Never CUPTI_ACTIVITY_KIND_KERNEL, which makes kernels run one at a time.
constexpr std::array kDeviceKinds = {CUPTI_ACTIVITY_KIND_CONCURRENT_KERNEL, CUPTI_ACTIVITY_KIND_MEMCPY,
                                     CUPTI_ACTIVITY_KIND_MEMCPY2, CUPTI_ACTIVITY_KIND_MEMSET};
constexpr std::array kHostKinds = {CUPTI_ACTIVITY_KIND_RUNTIME, CUPTI_ACTIVITY_KIND_DRIVER,
                                   CUPTI_ACTIVITY_KIND_SYNCHRONIZATION, CUPTI_ACTIVITY_KIND_OVERHEAD};

// Frameworks make these many times for each launch, and they do no work.
constexpr std::array kMutedRuntimeCalls = {
    CUPTI_RUNTIME_TRACE_CBID_cudaGetDevice_v3020,         CUPTI_RUNTIME_TRACE_CBID_cudaSetDevice_v3020,
    CUPTI_RUNTIME_TRACE_CBID_cudaGetLastError_v3020,      CUPTI_RUNTIME_TRACE_CBID_cudaPeekAtLastError_v3020,
    CUPTI_RUNTIME_TRACE_CBID_cudaEventQuery_v3020,        CUPTI_RUNTIME_TRACE_CBID_cudaStreamIsCapturing_v10000,
    CUPTI_RUNTIME_TRACE_CBID_cudaDeviceGetAttribute_v5000};
constexpr std::array kMutedDriverCalls = {
    CUPTI_DRIVER_TRACE_CBID_cuCtxGetCurrent, CUPTI_DRIVER_TRACE_CBID_cuCtxGetDevice,
    CUPTI_DRIVER_TRACE_CBID_cuDevicePrimaryCtxGetState, CUPTI_DRIVER_TRACE_CBID_cuEventQuery};

// CUPTI makes three device buffers at once, and its limit must be above that.
constexpr size_t kFewestDeviceBuffers = 4;

// An idle process makes no call to finalize in.
constexpr int kFinalizeWaitMs = 1000;

}  // namespace

absl::Status Subscription::Subscribe() {
  has_died_.store(false);
  std::array<char, 2 * CUPTI_OLD_SUBSCRIBER_NAME_MIN_LEN> holder{};
  CUpti_SubscriberParams names{.structSize = CUpti_SubscriberParams_STRUCT_SIZE,
                               .subscriberName = "fleetprof",
                               .oldSubscriberName = holder.data(),
                               .oldSubscriberSize = holder.size() - 1};
  CUpti_SubscriberHandle handle = nullptr;
  const CUptiResult result = library_.subscribe_by_name != nullptr
                                 ? library_.subscribe_by_name(&handle, OnCallback, this, &names)
                                 : library_.subscribe(&handle, OnCallback, this);
  if (result == CUPTI_ERROR_MULTIPLE_SUBSCRIBERS_NOT_SUPPORTED || result == CUPTI_ERROR_MAX_LIMIT_REACHED) {
    return absl::AlreadyExistsError(holder.data());
  }
  if (result == CUPTI_SUCCESS) handle_ = handle;
  return library_.Check("cuptiSubscribe", result);
}

absl::Status Subscription::Trace(uint64_t device_memory) {
  if (library_.version >= kCuda12_4) library_.enable_domain(1, handle_, CUPTI_CB_DOMAIN_STATE);
  // If this fails, calls are on lines of their own and not inside their operators.
  library_.set_thread_id_type(CUPTI_ACTIVITY_THREAD_ID_TYPE_SYSTEM);
  LimitDeviceMemory(device_memory);
  // Each time, since another tool may have registered its own meanwhile.
  absl::Status status = library_.Check("cuptiActivityRegisterCallbacks",
                                       library_.register_callbacks(Buffers::Request, Buffers::Complete));
  size_t earlier_drops = 0;
  library_.take_dropped_count(nullptr, 0, &earlier_drops);
  return status.ok() ? Enable(kDeviceKinds) : status;
}

absl::Status Subscription::Enable(std::span<const CUpti_ActivityKind> kinds) const {
  for (const CUpti_ActivityKind kind : kinds) {
    if (absl::Status status = library_.Check("cuptiActivityEnable", library_.enable(kind)); !status.ok()) return status;
  }
  return absl::OkStatus();
}

void Subscription::LimitDeviceMemory(uint64_t bytes) {
  size_t value_size = sizeof(size_t);
  size_t buffer_bytes = 0;
  size_t earlier = 0;
  device_memory_ = 0;
  if (library_.get_attribute(CUPTI_ACTIVITY_ATTR_DEVICE_BUFFER_SIZE, &value_size, &buffer_bytes) != CUPTI_SUCCESS ||
      library_.get_attribute(CUPTI_ACTIVITY_ATTR_DEVICE_BUFFER_POOL_LIMIT, &value_size, &earlier) != CUPTI_SUCCESS ||
      buffer_bytes == 0) {
    return;
  }
  size_t limit = std::max(kFewestDeviceBuffers, bytes / buffer_bytes);
  if (library_.set_attribute(CUPTI_ACTIVITY_ATTR_DEVICE_BUFFER_POOL_LIMIT, &value_size, &limit) != CUPTI_SUCCESS)
    return;
  device_memory_ = limit * buffer_bytes;
  if (!earlier_pool_limit_) earlier_pool_limit_ = earlier;
}

absl::Status Subscription::TraceCalls(bool wanted) {
  if (std::exchange(traces_calls_, wanted) == wanted) return absl::OkStatus();
  if (!wanted) {
    for (const CUpti_ActivityKind kind : kHostKinds) library_.disable(kind);
    return absl::OkStatus();
  }
  absl::Status status = Enable(kHostKinds);
  if (status.ok() && library_.enable_runtime_call != nullptr && library_.enable_driver_call != nullptr) {
    for (const CUpti_CallbackId id : kMutedRuntimeCalls) library_.enable_runtime_call(id, 0);
    for (const CUpti_CallbackId id : kMutedDriverCalls) library_.enable_driver_call(id, 0);
  }
  return status;
}

bool Subscription::End(Ending ending) {
  bool is_detached = has_died();
  if (ending != Ending::kYield && !is_detached) {
    TraceCalls(false).IgnoreError();
    // Before CUDA 13, turning kernels off can deadlock the application.
    const bool kernels_stay_on = library_.version < kCuda13_0;
    for (const CUpti_ActivityKind kind : kDeviceKinds) {
      if (kind != CUPTI_ACTIVITY_KIND_CONCURRENT_KERNEL || !kernels_stay_on) library_.disable(kind);
    }
    library_.flush_all(CUPTI_ACTIVITY_FLAG_FLUSH_FORCED);
    // The limit stays for as long as our tracing does.
    if (size_t size = sizeof(size_t); earlier_pool_limit_ && (!kernels_stay_on || ending == Ending::kFinalize)) {
      library_.set_attribute(CUPTI_ACTIVITY_ATTR_DEVICE_BUFFER_POOL_LIMIT, &size, &*earlier_pool_limit_);
      earlier_pool_limit_.reset();
    }
    is_detached = ending == Ending::kFinalize && FinalizeInNextCall();
  }
  // Detaching ends the subscription too.
  if (!is_detached) library_.unsubscribe(handle_);
  handle_ = nullptr;
  traces_calls_ = ending == Ending::kYield && !is_detached ? std::nullopt : std::optional(false);
  return is_detached;
}

// From any other place, cuptiFinalize races with the application's calls.
bool Subscription::FinalizeInNextCall() {
  library_.enable_domain(1, handle_, CUPTI_CB_DOMAIN_RUNTIME_API);
  library_.enable_domain(1, handle_, CUPTI_CB_DOMAIN_DRIVER_API);
  finalizing_.store(Finalizing::kWanted);
  for (int waited_ms = 0; finalizing_.load() != Finalizing::kDone; ++waited_ms) {
    Finalizing wanted = Finalizing::kWanted;
    if (waited_ms >= kFinalizeWaitMs && finalizing_.compare_exchange_strong(wanted, Finalizing::kNo)) return false;
    usleep(1000);
  }
  return true;
}

void Subscription::OnCallback(void* subscription, CUpti_CallbackDomain domain, CUpti_CallbackId id, const void* data) {
  auto& self = *static_cast<Subscription*>(subscription);
  if (domain == CUPTI_CB_DOMAIN_STATE && id == CUPTI_CBID_STATE_FATAL_ERROR) self.has_died_.store(true);
  if (domain != CUPTI_CB_DOMAIN_RUNTIME_API && domain != CUPTI_CB_DOMAIN_DRIVER_API) return;
  Finalizing wanted = Finalizing::kWanted;
  if (static_cast<const CUpti_CallbackData*>(data)->callbackSite == CUPTI_API_EXIT &&
      self.finalizing_.compare_exchange_strong(wanted, Finalizing::kRunning)) {
    self.library_.finalize();
    self.finalizing_.store(Finalizing::kDone);
  }
}

}  // namespace fleetprof::agent::cupti
