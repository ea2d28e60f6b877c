// The plug-in for Cambricon's MLUs, through CNPAPI. Its numbers and offsets are those of the public headers of 2022.
// Records have grown since, so only CNPAPI's own walker steps from one to the next.

#include <algorithm>
#include <array>

#include "agent/sources/vendor_plugin.h"

namespace fleetprof::vendor {
namespace {

enum Result : uint8_t { kNoDriver = 6, kEndOfBuffer = 9, kAlreadyRegistered = 14 };
enum Type : uint8_t { kKernel = 1, kDriverCall = 3, kMemcpy = 9, kMemset = 10 };

struct CallType {
  uint32_t type;
  uint32_t domain;      // For cnpapiGetCallbackName.
  const char* library;  // Stands in for a name that it does not know.
};

constexpr std::array<CallType, 4> kCallTypes = {
    {{kDriverCall, 2, "CNDrv call"}, {4, 0, "CNRT call"}, {6, 3, "CNNL call"}, {16, 6, "CNCL call"}}};

struct Cnpapi {
  int (*init)();
  int (*release)();
  int (*register_callbacks)(decltype(&Request<uint64_t>) request, decltype(&Complete<uint64_t>) complete);
  int (*flush_all)();
  int (*next_record)(void* buffer, size_t used, void** record);
  int (*callback_name)(uint32_t domain, uint32_t id, const char** name);
  uint64_t (*timestamp)();
};

Cnpapi cnpapi;
bool owns_library = false;  // We initialised it, and so we release it.
bool has_registered = false;
Kinds& kinds = *new Kinds;

int Bind(fleetprof_plugin_call* call) {
  Library library("libcnpapi.so", "cnpapiInit");
  library.Bind("cnpapiInit", cnpapi.init);
  library.Bind("cnpapiRelease", cnpapi.release);
  library.Bind("cnpapiActivityRegisterCallbacks", cnpapi.register_callbacks);
  kinds.Bind(library, "cnpapiActivityEnable", "cnpapiActivityDisable");
  library.Bind("cnpapiActivityFlushAll", cnpapi.flush_all);
  library.Bind("cnpapiActivityGetNextRecord", cnpapi.next_record);
  library.Bind("cnpapiGetCallbackName", cnpapi.callback_name);
  library.Bind("cnpapiGetTimestamp", cnpapi.timestamp);
  return library.Check(call);
}

void Stop() {
  const bool was_tracing = !kinds.empty();
  kinds.DisableAll();
  if (was_tracing) cnpapi.flush_all();
  if (owns_library) cnpapi.release();
}

int TraceDevices(fleetprof_plugin_call* call) {
  // They can be registered once in a process.
  const int code = cnpapi.register_callbacks(Request, Complete);
  if (code == kAlreadyRegistered && !has_registered) {
    owns_library = false;
    return Say(call, FLEETPROF_PLUGIN_FAILED, "another profiler has registered with CNPAPI in this process");
  }
  if (const int result = Check(call, "cnpapiActivityRegisterCallbacks", code == kAlreadyRegistered ? 0 : code))
    return result;
  has_registered = true;
  for (const uint32_t type : {kKernel, kMemcpy, kMemset}) {
    if (const int result = Check(call, "cnpapiActivityEnable", kinds.Enable(type))) return result;
  }
  return FLEETPROF_PLUGIN_OK;
}

int Start(fleetprof_plugin_call* call) {
  if (kinds.empty()) {
    if (const int result = Bind(call)) return result;
    const int code = cnpapi.init();
    if (code == kNoDriver) return Say(call, FLEETPROF_PLUGIN_ABSENT, "CNPAPI finds no driver");
    // Any other failure may mean that the framework has initialised it. If not, the next call fails.
    owns_library = code == 0;
    if (const int result = TraceDevices(call)) {
      Stop();
      return result;
    }
  }
  for (const CallType& calls : kCallTypes) {
    if (call->record_calls != 0 && kinds.Enable(calls.type) != 0 && calls.type == kDriverCall)
      host->note(host, "CNPAPI does not record the driver's calls, so no work is linked to its launch.", 0);
  }
  return FLEETPROF_PLUGIN_OK;
}

int Flush(fleetprof_plugin_call* call) {
  constexpr fleetprof_device_info kCard = {.vendor = "Cambricon", .name = "Cambricon MLU"};
  for (uint64_t device = 0; device < 64; ++device) host->describe(host, device, &kCard);
  return Check(call, "CNPAPI's flush", kinds.Flush(cnpapi.flush_all));
}

uint32_t DirectionOf(uint32_t way) {
  constexpr std::array<uint32_t, 6> kDirections = {FLEETPROF_COPY_OTHER,          FLEETPROF_COPY_HOST_TO_DEVICE,
                                                   FLEETPROF_COPY_DEVICE_TO_HOST, FLEETPROF_COPY_DEVICE_TO_DEVICE,
                                                   FLEETPROF_COPY_OTHER,          FLEETPROF_COPY_PEER_TO_PEER};
  return kDirections[way < kDirections.size() ? way : 0];
}

// In the order kind, direction, name, start, end, correlation, device, queue, bytes.
fleetprof_device_record Read(Fields& in) {
  const uint32_t type = in.U32(0);
  if (type == kKernel)
    return {FLEETPROF_RECORD_KERNEL, 0, in.Text(64), in.U64(16), in.U64(24), in.U64(8), in.U64(56), in.U64(72)};
  if (type == kMemcpy)
    return {FLEETPROF_RECORD_COPY,
            DirectionOf(in.U32(24)),
            nullptr,
            in.U64(32),
            in.U64(40),
            in.U64(8),
            in.U64(72),
            in.U64(80),
            in.U64(16)};
  if (type == kMemset)
    return {FLEETPROF_RECORD_FILL, 0, nullptr, in.U64(24), in.U64(32), in.U64(8), in.U64(64), in.U64(72), in.U64(16)};
  const auto calls = std::ranges::find(kCallTypes, type, &CallType::type);
  if (calls == kCallTypes.end()) return {};
  const char* name = nullptr;
  if (cnpapi.callback_name(calls->domain, in.U32(16), &name) != 0 || name == nullptr) name = calls->library;
  // Work carries the id of the driver's call.
  return {FLEETPROF_RECORD_CALL, 0, name, in.U64(24), in.U64(32), type == kDriverCall ? in.U64(8) : 0, 0, in.U32(44)};
}

int Decode(void* buffer, size_t used) {
  void* record = nullptr;
  for (size_t most = used; most > 0; --most) {
    const int result = cnpapi.next_record(buffer, used, &record);
    if (result == kEndOfBuffer) return FLEETPROF_PLUGIN_OK;
    if (result != 0) break;
    Fields in(record, buffer, used);
    in.Emit(Read(in));
  }
  return FLEETPROF_PLUGIN_FAILED;
}

// It is no clock of the host's.
uint64_t Now() { return cnpapi.timestamp(); }

constexpr fleetprof_plugin kPlugin = {
    FLEETPROF_PLUGIN_VERSION, sizeof kPlugin, "CNPAPI", Start, Flush, Stop, Now, Decode};

}  // namespace
}  // namespace fleetprof::vendor

const fleetprof_plugin* fleetprof_open_plugin(const fleetprof_plugin_host* host) {
  fleetprof::vendor::host = host;
  return &fleetprof::vendor::kPlugin;
}
