// Uses CUPTI with nothing of the agent's in between, to learn what its manual does not say. The caller is a process
// that may crash: that is one of the answers.

#include <cupti_activity.h>
#include <cupti_callbacks.h>
#include <cupti_version.h>
#include <dlfcn.h>

#include <atomic>
#include <cstdlib>
#include <cstring>
#include <fstream>
#include <map>
#include <mutex>
#include <span>
#include <string>
#include <vector>

namespace {

constexpr size_t kBufferBytes = 32 << 10;

void* library = nullptr;
#define CUPTI(name) reinterpret_cast<decltype(&(name))>(dlsym(library, #name))

struct Kept {
  std::mutex mutex;
  std::vector<std::span<uint8_t>> buffers;
  std::map<const char*, std::string> kernel_names;
  std::map<const char*, std::string> marker_names;
};

Kept& kept = *new Kept;
std::atomic<int> buffers_left = 0;
std::atomic<bool> finalize_is_wanted = false;
CUpti_SubscriberHandle subscriber = nullptr;

void Request(uint8_t** buffer, size_t* size, size_t* max_records) {
  *size = buffers_left.fetch_sub(1) > 0 ? kBufferBytes : 0;
  *buffer = *size != 0 ? static_cast<uint8_t*>(std::malloc(*size)) : nullptr;
  *max_records = 0;
}

void Complete(CUcontext /*context*/, uint32_t /*stream*/, uint8_t* buffer, size_t /*size*/, size_t used) {
  const std::lock_guard lock(kept.mutex);
  if (buffer != nullptr) kept.buffers.emplace_back(buffer, used);
}

void OnCall(void* /*argument*/, CUpti_CallbackDomain /*domain*/, CUpti_CallbackId /*id*/, const void* data) {
  if (static_cast<const CUpti_CallbackData*>(data)->callbackSite == CUPTI_API_EXIT &&
      finalize_is_wanted.exchange(false))
    CUPTI(cuptiFinalize)();
}

// Returns it, or "".
std::string KeepName(const CUpti_Activity* record) {
  const bool is_kernel = record->kind == CUPTI_ACTIVITY_KIND_CONCURRENT_KERNEL;
  const char* const name = is_kernel ? reinterpret_cast<const CUpti_ActivityKernel9*>(record)->name
                           : record->kind == CUPTI_ACTIVITY_KIND_MARKER
                               ? reinterpret_cast<const CUpti_ActivityMarker2*>(record)->name
                               : nullptr;
  return name != nullptr ? (is_kernel ? kept.kernel_names : kept.marker_names)[name] = name : "";
}

}  // namespace

extern "C" {

// Lends this many buffers, and then refuses. Returns CUPTI's error, or -1 if it cannot be loaded.
int raw_start(const char* path, int buffers) {
  library = dlopen(path, RTLD_NOW | RTLD_LOCAL);
  if (library == nullptr) return -1;
  buffers_left = buffers;
  if (const CUptiResult error = CUPTI(cuptiSubscribe)(&subscriber, OnCall, nullptr)) return error;
  CUPTI(cuptiSetThreadIdType)(CUPTI_ACTIVITY_THREAD_ID_TYPE_SYSTEM);
  if (const CUptiResult error = CUPTI(cuptiActivityRegisterCallbacks)(Request, Complete)) return error;
  for (const auto kind : {CUPTI_ACTIVITY_KIND_MEMCPY, CUPTI_ACTIVITY_KIND_MEMSET, CUPTI_ACTIVITY_KIND_RUNTIME,
                          CUPTI_ACTIVITY_KIND_DRIVER, CUPTI_ACTIVITY_KIND_MARKER})
    CUPTI(cuptiActivityEnable)(kind);
  return CUPTI(cuptiActivityEnable)(CUPTI_ACTIVITY_KIND_CONCURRENT_KERNEL);
}

// Writes the buffers end to end to FOLDER/buffers.bin. FOLDER/records.tsv has CUPTI's version, and then each record's
// buffer, offset in the file, kind and name. Returns how many records CUPTI says that it dropped.
int64_t raw_save(const char* folder) {
  CUPTI(cuptiActivityFlushAll)(CUPTI_ACTIVITY_FLAG_FLUSH_FORCED);
  size_t dropped = 0;
  uint32_t version = 0;
  CUPTI(cuptiActivityGetNumDroppedRecords)(nullptr, 0, &dropped);
  CUPTI(cuptiGetVersion)(&version);
  std::ofstream bytes(std::string(folder) + "/buffers.bin", std::ios::binary);
  std::ofstream index(std::string(folder) + "/records.tsv");
  index << "format 1\tcupti " << version << "\n";
  std::unique_lock lock(kept.mutex);
  const std::vector<std::span<uint8_t>> buffers = kept.buffers;
  lock.unlock();
  for (size_t number = 0, base = 0; number < buffers.size(); base += buffers[number++].size()) {
    const std::span<uint8_t> buffer = buffers[number];
    bytes.write(reinterpret_cast<const char*>(buffer.data()), std::ssize(buffer));
    for (CUpti_Activity* record = nullptr;
         CUPTI(cuptiActivityGetNextRecord)(buffer.data(), buffer.size(), &record) == CUPTI_SUCCESS;) {
      index << number << "\t" << base + (reinterpret_cast<uint8_t*>(record) - buffer.data()) << "\t" << record->kind
            << "\t" << KeepName(record) << "\n";
    }
  }
  return static_cast<int64_t>(dropped);
}

// It happens as the next call to CUDA returns.
void raw_finalize_soon() {
  finalize_is_wanted = true;
  for (const auto domain : {CUPTI_CB_DOMAIN_RUNTIME_API, CUPTI_CB_DOMAIN_DRIVER_API})
    CUPTI(cuptiEnableDomain)(1, subscriber, domain);
}

int raw_has_finalized() { return finalize_is_wanted ? 0 : 1; }

// How many of the names that raw_save saw there are, or with `only_intact`, how many still read the same.
int raw_count_names(int of_markers, int only_intact) {
  int count = 0;
  for (const auto& [address, text] : of_markers != 0 ? kept.marker_names : kept.kernel_names)
    count += only_intact == 0 || std::strncmp(address, text.c_str(), text.size() + 1) == 0 ? 1 : 0;
  return count;
}

}  // extern "C"
