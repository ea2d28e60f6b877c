// The plug-in for Ascend's NPUs, through MSPTI. Its numbers and offsets are those of release 26.0.

#include <array>

#include "agent/sources/vendor_plugin.h"

namespace fleetprof::vendor {
namespace {

enum Result : uint8_t { kSecondSubscriber = 2, kEndOfBuffer = 3, kNotPreloaded = 6 };

enum Kind : uint8_t {
  kKernel = 2,
  kLaunch = 3,
  kHccl = 4,
  kMemset = 6,
  kMemcpy = 7,
  kCommunication = 9,
  kAclCall = 10,
  kNodeCall = 11,
  kRuntimeCall = 12,
};

struct Mspti {
  int (*subscribe)(void** subscriber, void (*callback)(), void* argument);
  int (*unsubscribe)(void* subscriber);
  int (*register_callbacks)(decltype(&Request<uint8_t>) request, decltype(&Complete<uint8_t>) complete);
  int (*flush_all)(uint32_t flag);
  int (*next_record)(void* buffer, size_t used, void** record);
};

Mspti mspti;
void* subscriber = nullptr;
bool is_subscribed = false;
Kinds& kinds = *new Kinds;

int Bind(fleetprof_plugin_call* call) {
  Library library("libmspti.so", "msptiSubscribe");
  library.Bind("msptiSubscribe", mspti.subscribe);
  library.Bind("msptiUnsubscribe", mspti.unsubscribe);
  library.Bind("msptiActivityRegisterCallbacks", mspti.register_callbacks);
  kinds.Bind(library, "msptiActivityEnable", "msptiActivityDisable");
  library.Bind("msptiActivityFlushAll", mspti.flush_all);
  library.Bind("msptiActivityGetNextRecord", mspti.next_record);
  return library.Check(call);
}

void Stop() {
  kinds.DisableAll();
  mspti.flush_all(1);
  mspti.unsubscribe(subscriber);
  is_subscribed = false;
}

void EnableIfOffered(uint32_t kind, const std::string& what) {
  const int result = kinds.Enable(kind);
  if (result == 0) return;
  if (result == kNotPreloaded) {
    // That is also how it learns which devices are in use.
    return host->note(
        host, "libmspti.so is not in LD_PRELOAD, so MSPTI sees no copies or memsets, and may see no kernels.", 1);
  }
  host->note(host,
             (what + " are not recorded: msptiActivityEnable failed with " + std::to_string(result) + ".").c_str(), 0);
}

int Subscribe(fleetprof_plugin_call* call) {
  if (const int result = Bind(call)) return result;
  const int code = mspti.subscribe(&subscriber, [] {}, nullptr);
  if (code == kSecondSubscriber)
    return Say(call, FLEETPROF_PLUGIN_FAILED,
               "another profiler is using MSPTI in this process. Capture again when it stops");
  if (const int result = Check(call, "msptiSubscribe", code)) return result;
  int result = Check(call, "msptiActivityRegisterCallbacks", mspti.register_callbacks(Request, Complete));
  if (result == FLEETPROF_PLUGIN_OK) result = Check(call, "msptiActivityEnable", kinds.Enable(kKernel));
  is_subscribed = true;
  if (result != FLEETPROF_PLUGIN_OK) {
    Stop();
    return result;
  }
  EnableIfOffered(kMemcpy, "Copies");
  EnableIfOffered(kMemset, "Memsets");
  // The newer of the two has correlation ids.
  if (kinds.Enable(kCommunication) != 0) EnableIfOffered(kHccl, "Collectives");
  return FLEETPROF_PLUGIN_OK;
}

int Start(fleetprof_plugin_call* call) {
  if (const int result = is_subscribed ? FLEETPROF_PLUGIN_OK : Subscribe(call)) return result;
  if (call->record_calls == 0) return FLEETPROF_PLUGIN_OK;
  EnableIfOffered(kLaunch, "Launches");
  kinds.Enable(kAclCall);  // Older releases lack it.
  return FLEETPROF_PLUGIN_OK;
}

int Flush(fleetprof_plugin_call* call) {
  for (uint64_t device = 0; device < 64; ++device) {
    constexpr fleetprof_device_info kCard = {.vendor = "Huawei", .name = "Ascend NPU"};
    host->describe(host, device, &kCard);
  }
  return Check(call, "MSPTI's flush", kinds.Flush([] { return mspti.flush_all(1); }));
}

fleetprof_device_record Transfer(Fields& in, uint32_t kind) {
  constexpr std::array<uint32_t, 5> kDirections = {FLEETPROF_COPY_OTHER, FLEETPROF_COPY_OTHER,
                                                   FLEETPROF_COPY_HOST_TO_DEVICE, FLEETPROF_COPY_DEVICE_TO_HOST,
                                                   FLEETPROF_COPY_DEVICE_TO_DEVICE};
  const uint32_t way = kind == FLEETPROF_RECORD_COPY ? in.U32(4) : 0;
  return {kind,       kDirections[way < kDirections.size() ? way : 0],
          nullptr,    in.U64(16),
          in.U64(24), in.U64(40),
          in.U32(32), in.U32(36),
          in.U64(8)};
}

// In the order kind, direction, name, start, end, correlation, device, queue.
fleetprof_device_record Read(Fields& in) {
  switch (in.U32(0)) {
    case kKernel: {
      const char* const name = in.Text(44) != nullptr ? in.Text(44) : in.Text(36);  // Or else its type.
      return {FLEETPROF_RECORD_KERNEL, 0, name, in.U64(4), in.U64(12), in.U64(28), in.U32(20), in.U32(24)};
    }
    case kLaunch:
    case kAclCall:
    case kNodeCall:
    case kRuntimeCall:
      return {FLEETPROF_RECORD_CALL, 0, in.Text(36), in.U64(4), in.U64(12), in.U64(28), 0, in.U32(24)};
    case kHccl:
      return {FLEETPROF_RECORD_COLLECTIVE, 0, in.Text(36), in.U64(4), in.U64(12), 0, in.U32(20), in.U32(24)};
    case kCommunication:
      return {FLEETPROF_RECORD_COLLECTIVE, 0, in.Text(48), in.U64(24), in.U64(32), in.U64(64), in.U32(16), in.U32(20)};
    case kMemcpy:
      return Transfer(in, FLEETPROF_RECORD_COPY);
    case kMemset:
      return Transfer(in, FLEETPROF_RECORD_FILL);
    default:
      return {};
  }
}

// The walker keeps its place in a variable of the thread's, which only the end of a buffer resets. So a walk is never
// cut short, whatever the records hold.
int Decode(void* buffer, size_t used) {
  void* record = nullptr;
  for (size_t most = used; most > 0; --most) {
    if (const int result = mspti.next_record(buffer, used, &record))
      return result == kEndOfBuffer ? FLEETPROF_PLUGIN_OK : FLEETPROF_PLUGIN_FAILED;
    Fields in(record, buffer, used);
    in.Emit(Read(in));
  }
  return FLEETPROF_PLUGIN_FAILED;
}

// A walk that failed has left the walker in the middle, and an empty buffer takes it to the end.
int DecodeAndRewind(void* buffer, size_t used) {
  const int result = Decode(buffer, used);
  if (void* record = nullptr; result != FLEETPROF_PLUGIN_OK) mspti.next_record(buffer, 0, &record);
  return result;
}

constexpr fleetprof_plugin kPlugin = {FLEETPROF_PLUGIN_VERSION, sizeof kPlugin, "MSPTI", Start, Flush, Stop, UnixNanos,
                                      DecodeAndRewind};

}  // namespace
}  // namespace fleetprof::vendor

const fleetprof_plugin* fleetprof_open_plugin(const fleetprof_plugin_host* host) {
  fleetprof::vendor::host = host;
  return &fleetprof::vendor::kPlugin;
}
