// Stands in for libcupti.so, on a machine with no GPU. Walking records and naming calls is left to NVIDIA's own
// library, which STANDIN_REAL_CUPTI names.
//
// It is harsh. Buffers come back late, out of order and on another thread. Names die at finalize. What is known to
// crash or deadlock the real one aborts the process.

#include <cupti_callbacks.h>
#include <dlfcn.h>
#include <sys/mman.h>
#include <x86intrin.h>

#include <algorithm>
#include <atomic>
#include <cstdio>
#include <cstring>
#include <ctime>
#include <map>
#include <mutex>
#include <set>
#include <string_view>
#include <thread>
#include <utility>
#include <vector>

#include "tests/cuda/records.h"

namespace {

constexpr size_t kNameBytes = size_t{16} << 20;
constexpr size_t kBuffersHeldBack = 5;

struct Buffer {
  uint8_t* data = nullptr;
  size_t size = 0;
  size_t used = 0;
};

struct State {
  std::recursive_mutex mutex;

  // Tests set and read these by name.
  std::map<std::string, int64_t, std::less<>> values = {{"version", CUPTI_API_VERSION}, {"pool_limit", 250}};

  CUpti_CallbackFunc callback = nullptr;
  void* callback_argument = nullptr;
  std::string subscriber;
  bool calls_back = false;
  std::set<CUpti_ActivityKind> kinds;
  std::set<std::pair<CUpti_ActivityKind, uint64_t>> muted;
  CUpti_BuffersCallbackRequestFunc request = nullptr;
  CUpti_BuffersCallbackCompleteFunc complete = nullptr;
  std::map<std::thread::id, Buffer> filling;
  std::vector<Buffer> full;
  std::set<uint8_t*> out;
  std::map<std::string, const char*> names;
  char* name_memory = nullptr;
  size_t name_bytes_used = 0;
};

State& state = *new State;
thread_local bool is_in_exit_callback = false;

void Require(bool holds, const char* otherwise) {
  if (holds) return;
  std::fprintf(stderr, "stand-in CUPTI: %s\n", otherwise);
  std::abort();
}

template <typename Function>
Function* Real(const char* name) {
  static void* const library = dlopen(std::getenv("STANDIN_REAL_CUPTI"), RTLD_NOW | RTLD_LOCAL);
  Require(library != nullptr, "cannot load STANDIN_REAL_CUPTI");
  return reinterpret_cast<Function*>(dlsym(library, name));
}

std::unique_lock<std::recursive_mutex> Enter() {
  void* const driver = dlopen("libcuda.so.1", RTLD_LAZY | RTLD_NOLOAD);
  const auto get_count =
      driver != nullptr ? reinterpret_cast<int (*)(int*)>(dlsym(driver, "cuDeviceGetCount")) : nullptr;
  int count = 0;
  Require(get_count != nullptr && get_count(&count) == 0, "called before cuInit");
  return std::unique_lock(state.mutex);
}

int64_t UnixNow() {
  timespec now{};
  clock_gettime(CLOCK_REALTIME, &now);
  return now.tv_sec * 1'000'000'000 + now.tv_nsec;
}

const int64_t kLoadedUnix = UnixNow();
const uint64_t kLoadedCycles = __rdtsc();

uint64_t OnOwnClock(int64_t unix_ns) {
  return unix_ns + state.values["offset"] + (unix_ns - kLoadedUnix) * state.values["drift_ppm"] / 1'000'000;
}

// With "cycles", records are as after torch.profiler has installed its timestamp callback.
uint64_t InRecord(uint64_t unix_ns) {
  const auto ns = static_cast<int64_t>(unix_ns);
  if (ns == 0 || state.values["cycles"] == 0) return ns == 0 ? 0 : OnOwnClock(ns);
  const uint64_t cycles = __rdtsc();
  const int64_t now = UnixNow();
  static const double rate = static_cast<double>(cycles - kLoadedCycles) / static_cast<double>(now - kLoadedUnix);
  return cycles + static_cast<int64_t>(static_cast<double>(ns - now) * rate);
}

const char* OwnCopy(const char* name) {
  if (state.name_memory == nullptr) {
    state.name_memory =
        static_cast<char*>(mmap(nullptr, kNameBytes, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0));
  }
  const auto [entry, added] = state.names.try_emplace(name, state.name_memory + state.name_bytes_used);
  if (added)
    state.name_bytes_used += entry->first.copy(state.name_memory + state.name_bytes_used, entry->first.size()) + 1;
  return entry->second;
}

void DeliverFull() {
  std::vector<Buffer> buffers = std::exchange(state.full, {});
  for (const Buffer& buffer : buffers) state.out.erase(buffer.data);
  if (!buffers.empty() && std::exchange(state.values["lose_buffer"], 0) != 0) buffers.erase(buffers.begin());
  std::thread([&, complete = state.complete] {
    for (auto buffer = buffers.rbegin(); buffer != buffers.rend(); ++buffer)
      complete(nullptr, 0, buffer->data, buffer->size, buffer->used);
  }).join();
}

void Append(const std::string& record) {
  Buffer& buffer = state.filling[std::this_thread::get_id()];
  if (buffer.data != nullptr && buffer.used + record.size() > buffer.size) {
    state.full.push_back(std::exchange(buffer, {}));
    if (state.full.size() >= kBuffersHeldBack && state.values["hoard"] == 0) DeliverFull();
  }
  if (buffer.data == nullptr) {
    size_t max_records = 1;
    state.request(&buffer.data, &buffer.size, &max_records);
    Require(buffer.data != nullptr || state.values["version"] >= 27, "a buffer was refused");
    if (buffer.data == nullptr) {
      ++state.values["dropped"];
      return;
    }
    Require(max_records == 0 && reinterpret_cast<uintptr_t>(buffer.data) % 8 == 0, "a buffer is ill-formed");
    Require(state.out.insert(buffer.data).second, "a buffer was handed out twice");
    std::memset(buffer.data, 0, buffer.size);
  }
  buffer.used += record.copy(reinterpret_cast<char*>(buffer.data) + buffer.used, record.size());
}

void Finalize() {
  state.kinds.clear();
  state.callback = nullptr;
  state.calls_back = false;
  state.names.clear();
  if (state.name_memory != nullptr) mprotect(std::exchange(state.name_memory, nullptr), kNameBytes, PROT_NONE);
  state.name_bytes_used = 0;
  ++state.values["finalized"];
}

CUptiResult Subscribe(CUpti_SubscriberHandle* handle, CUpti_CallbackFunc callback, void* argument, const char* name) {
  if (const int64_t error = state.values["subscribe_error"]) return static_cast<CUptiResult>(error);
  if (state.callback != nullptr) return CUPTI_ERROR_MULTIPLE_SUBSCRIBERS_NOT_SUPPORTED;
  state.callback = callback;
  state.callback_argument = argument;
  state.subscriber = name;
  *handle = reinterpret_cast<CUpti_SubscriberHandle>(&state);
  return CUPTI_SUCCESS;
}

}  // namespace

extern "C" {

// ---- For tests ----

void standin_work(const StandInWork* given) {
  const std::lock_guard lock(state.mutex);
  StandInWork work = *given;
  const CUpti_ActivityKind kind = standin::KindOf(work);
  const bool is_call = work.kind == StandInWork::kRuntimeCall || work.kind == StandInWork::kDriverCall;
  if (state.kinds.contains(kind) && !state.muted.contains({kind, work.code})) {
    work.start = InRecord(work.start);
    work.end = InRecord(work.end);
    if (work.name != nullptr) work.name = OwnCopy(work.name);
    if (is_call && state.values["system_thread_ids"] == 0) work.stream = static_cast<uint32_t>(pthread_self());
    Append(standin::Encode(work));
  }
  for (const CUpti_ApiCallbackSite site : {CUPTI_API_ENTER, CUPTI_API_EXIT}) {
    if (!is_call || !state.calls_back) break;
    const CUpti_CallbackData data{.callbackSite = site};
    is_in_exit_callback = site == CUPTI_API_EXIT;
    state.callback(state.callback_argument, CUPTI_CB_DOMAIN_RUNTIME_API, work.code, &data);
    is_in_exit_callback = false;
  }
}

void standin_set(const char* name, int64_t value) {
  const std::lock_guard lock(state.mutex);
  state.values[name] = value;
}

int64_t standin_get(const char* name) {
  const std::lock_guard lock(state.mutex);
  state.values["subscribed"] = state.callback != nullptr ? 1 : 0;
  state.values["kinds"] = std::ssize(state.kinds);
  return state.values[name];
}

// Another tool does one thing: "subscribe", "unsubscribe", "register" its own buffer callbacks, or "finalize".
void standin_rival(const char* action) {
  const std::lock_guard lock(state.mutex);
  const std::string_view doing = action;
  CUpti_SubscriberHandle handle = nullptr;
  if (doing == "subscribe")
    Require(Subscribe(&handle, [](auto...) {}, nullptr, "Rival Tool") == CUPTI_SUCCESS, "CUPTI is taken");
  if (doing == "unsubscribe") state.callback = nullptr;
  if (doing == "finalize") Finalize();
  if (doing != "register") return;
  state.request = [](uint8_t** buffer, size_t* size, size_t* max_records) {
    *buffer = new uint8_t[*size = 1 << 20];
    *max_records = 0;
  };
  state.complete = [](auto...) {};
}

#if CUPTI_API_VERSION >= 130000
// It meets a fatal error, tells a subscriber that has asked, and finalizes itself.
void standin_die() {
  const std::lock_guard lock(state.mutex);
  const CUpti_StateData data{};
  if (state.values["tells_state"] != 0)
    state.callback(state.callback_argument, CUPTI_CB_DOMAIN_STATE, CUPTI_CBID_STATE_FATAL_ERROR, &data);
  Finalize();
}
#endif

// ---- CUPTI's own ----

CUptiResult cuptiActivityGetNextRecord(uint8_t* buffer, size_t validBufferSizeBytes, CUpti_Activity** record) {
  static auto* const real = Real<decltype(cuptiActivityGetNextRecord)>("cuptiActivityGetNextRecord");
  return real(buffer, validBufferSizeBytes, record);
}

CUptiResult cuptiGetCallbackName(CUpti_CallbackDomain domain, uint32_t cbid, const char** name) {
  return Real<decltype(cuptiGetCallbackName)>("cuptiGetCallbackName")(domain, cbid, name);
}

CUptiResult cuptiGetResultString(CUptiResult result, const char** str) {
  return Real<decltype(cuptiGetResultString)>("cuptiGetResultString")(result, str);
}

CUptiResult cuptiGetVersion(uint32_t* version) {
  const auto lock = Enter();
  *version = state.values["version"];
  return CUPTI_SUCCESS;
}

CUptiResult cuptiGetTimestamp(uint64_t* timestamp) {
  const std::lock_guard lock(state.mutex);
  *timestamp = OnOwnClock(UnixNow());
  return CUPTI_SUCCESS;
}

CUptiResult cuptiSubscribe(CUpti_SubscriberHandle* subscriber, CUpti_CallbackFunc callback, void* userdata) {
  const auto lock = Enter();
  return Subscribe(subscriber, callback, userdata, "");
}

CUptiResult cuptiUnsubscribe(CUpti_SubscriberHandle /*subscriber*/) {
  const auto lock = Enter();
  state.callback = nullptr;
  state.calls_back = false;
  return CUPTI_SUCCESS;
}

CUptiResult cuptiEnableDomain(uint32_t enable, CUpti_SubscriberHandle /*subscriber*/, CUpti_CallbackDomain domain) {
  const auto lock = Enter();
#if CUPTI_API_VERSION >= 130000
  if (domain == CUPTI_CB_DOMAIN_STATE) state.values["tells_state"] = enable;
#endif
  if (domain == CUPTI_CB_DOMAIN_RUNTIME_API) state.calls_back = enable != 0 && state.callback != nullptr;
  return CUPTI_SUCCESS;
}

CUptiResult cuptiSetThreadIdType(CUpti_ActivityThreadIdType type) {
  const auto lock = Enter();
  state.values["system_thread_ids"] = type == CUPTI_ACTIVITY_THREAD_ID_TYPE_SYSTEM ? 1 : 0;
  return CUPTI_SUCCESS;
}

CUptiResult cuptiActivityGetAttribute(CUpti_ActivityAttribute attr, size_t* /*valueSize*/, void* value) {
  const auto lock = Enter();
  *static_cast<size_t*>(value) =
      attr == CUPTI_ACTIVITY_ATTR_DEVICE_BUFFER_SIZE ? 3'200'000 : state.values["pool_limit"];
  return CUPTI_SUCCESS;
}

CUptiResult cuptiActivitySetAttribute(CUpti_ActivityAttribute attr, size_t* /*valueSize*/, void* value) {
  const auto lock = Enter();
  Require(attr == CUPTI_ACTIVITY_ATTR_DEVICE_BUFFER_POOL_LIMIT, "an attribute was set that other tools rely on");
  state.values["pool_limit"] = *static_cast<int64_t*>(value);
  return CUPTI_SUCCESS;
}

CUptiResult cuptiActivityRegisterCallbacks(CUpti_BuffersCallbackRequestFunc funcBufferRequested,
                                           CUpti_BuffersCallbackCompleteFunc funcBufferCompleted) {
  const auto lock = Enter();
  state.request = funcBufferRequested;
  state.complete = funcBufferCompleted;
  return CUPTI_SUCCESS;
}

CUptiResult cuptiActivityEnable(CUpti_ActivityKind kind) {
  const auto lock = Enter();
  Require(kind != CUPTI_ACTIVITY_KIND_KERNEL, "kernels were made to run one at a time");
  state.kinds.insert(kind);
  return CUPTI_SUCCESS;
}

CUptiResult cuptiActivityDisable(CUpti_ActivityKind kind) {
  const auto lock = Enter();
  Require(kind != CUPTI_ACTIVITY_KIND_CONCURRENT_KERNEL || state.values["version"] >= 130000, "deadlock at disable");
  state.kinds.erase(kind);
  return CUPTI_SUCCESS;
}

CUptiResult cuptiActivityFlushAll(uint32_t flag) {
  while (standin_get("flush_hangs") != 0) usleep(10'000);
  const auto lock = Enter();
  for (auto& [thread, buffer] : state.filling) {
    if (flag == CUPTI_ACTIVITY_FLAG_FLUSH_FORCED && buffer.data != nullptr)
      state.full.push_back(std::exchange(buffer, {}));
  }
  DeliverFull();
  return CUPTI_SUCCESS;
}

CUptiResult cuptiActivityGetNumDroppedRecords(CUcontext /*context*/, uint32_t /*streamId*/, size_t* dropped) {
  const auto lock = Enter();
  *dropped = std::exchange(state.values["dropped"], 0);
  return CUPTI_SUCCESS;
}

CUptiResult cuptiFinalize() {
  const auto lock = Enter();
  Require(is_in_exit_callback, "finalize raced with the application");
  Finalize();
  return CUPTI_SUCCESS;
}

#if CUPTI_API_VERSION >= 130000
CUptiResult cuptiSubscribe_v2(CUpti_SubscriberHandle* subscriber, CUpti_CallbackFunc callback, void* userdata,
                              CUpti_SubscriberParams* pParams) {
  const auto lock = Enter();
  if (state.callback != nullptr)
    std::snprintf(pParams->oldSubscriberName, pParams->oldSubscriberSize, "%s", state.subscriber.c_str());
  return Subscribe(subscriber, callback, userdata, pParams->subscriberName);
}

CUptiResult cuptiActivityEnableRuntimeApi(CUpti_CallbackId cbid, uint8_t enable) {
  const auto lock = Enter();
  if (enable == 0) state.muted.emplace(CUPTI_ACTIVITY_KIND_RUNTIME, cbid);
  return CUPTI_SUCCESS;
}

CUptiResult cuptiActivityEnableDriverApi(CUpti_CallbackId cbid, uint8_t enable) {
  const auto lock = Enter();
  if (enable == 0) state.muted.emplace(CUPTI_ACTIVITY_KIND_DRIVER, cbid);
  return CUPTI_SUCCESS;
}
#endif

}  // extern "C"
