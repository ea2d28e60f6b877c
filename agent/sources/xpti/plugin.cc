// The plug-in for Kunlun's XPUs, through XPTI. Its events are C++ objects of unknown layout, so this is compiled
// against the user's own SDK, and uses only the names that PaddlePaddle's tracer does.
//
// XPTI keeps the events in a queue of its own, and gives them out only while it is stopped.

#include <xpu/xpti.h>

#include <set>

#include "agent/sources/vendor_plugin.h"

namespace fleetprof::vendor {
namespace {

namespace sdk = baidu::xpu::xpti;

struct Xpti {
  decltype(&xptiActivityEnable) enable;
  decltype(&xptiActivityDisable) disable;
  decltype(&xptiStartTracing) start;
  decltype(&xptiStopTracing) stop;
  decltype(&xptiActivityFlushAll) flush_all;
  decltype(&xptiActivityGetNextRecord) next_record;
};

Xpti xpti;
bool is_tracing = false;

int CheckXpti(fleetprof_plugin_call* call, const char* function, XPTIResult result) {
  if (result == XPTI_SUCCESS) return FLEETPROF_PLUGIN_OK;
  return Say(call, FLEETPROF_PLUGIN_FAILED,
             std::string(function) + " failed with " + std::to_string(static_cast<int>(result)));
}

int Begin(fleetprof_plugin_call* call) {
  if (const int result = CheckXpti(call, "xptiActivityEnable", xpti.enable())) return result;
  const int result = CheckXpti(call, "xptiStartTracing", xpti.start());
  is_tracing = result == FLEETPROF_PLUGIN_OK;
  if (!is_tracing) xpti.disable();
  return result;
}

template <typename Event>
void Emit(const Event& event, uint32_t kind, uint64_t correlation, uint64_t device, uint64_t queue) {
  const std::string name = event.get_name();
  const fleetprof_device_record record = {
      kind,        0,      name.c_str(), static_cast<uint64_t>(event.start), static_cast<uint64_t>(event.end),
      correlation, device, queue};
  host->emit(host, &record);
}

// Copies and waits are on the host: XPTI tells only their threads.
void Emit(const sdk::XPTIEvent* event, std::set<uint64_t>& devices) {
  if (event != nullptr && event->type == XPTI_EVENT_TYPE_KERNEL) {
    const auto& kernel = *reinterpret_cast<const sdk::XPTIEventKernel*>(event);
    devices.insert(kernel.args.board_id);
    Emit(kernel, FLEETPROF_RECORD_KERNEL, kernel.args.token, kernel.args.board_id, kernel.args.stream_id);
  } else if (event != nullptr && event->type == XPTI_EVENT_TYPE_API) {
    const auto& call = *reinterpret_cast<const sdk::XPTIEventApi*>(event);
    Emit(call, FLEETPROF_RECORD_CALL, call.args.token, 0, call.tid);
  } else if (event != nullptr && event->type == XPTI_EVENT_TYPE_MEMCPY) {
    const auto& copy = *reinterpret_cast<const sdk::XPTIEventMem*>(event);
    Emit(copy, FLEETPROF_RECORD_CALL, 0, 0, copy.tid);
  } else if (event != nullptr && event->type == XPTI_EVENT_TYPE_WAIT) {
    const auto& wait = *reinterpret_cast<const sdk::XPTIEventWait*>(event);
    Emit(wait, FLEETPROF_RECORD_CALL, 0, 0, wait.tid);
  } else {
    host->count_loss(host, FLEETPROF_LOSS_REJECTED, 1);
  }
}

// Stops it, and empties its queue.
int End(fleetprof_plugin_call* call) {
  if (!is_tracing) return FLEETPROF_PLUGIN_OK;
  is_tracing = false;
  xpti.stop();
  xpti.disable();
  if (const int result = CheckXpti(call, "xptiActivityFlushAll", xpti.flush_all())) return result;
  std::set<uint64_t> devices;
  sdk::XPTIEvent* event = nullptr;
  XPTIResult result = XPTI_SUCCESS;
  while ((result = xpti.next_record(&event)) == XPTI_SUCCESS) Emit(event, devices);
  constexpr fleetprof_device_info kCard = {.vendor = "Kunlunxin", .name = "Kunlun XPU"};
  for (const uint64_t device : devices) host->describe(host, device, &kCard);
  return result == XPTI_INVALID_DATA ? FLEETPROF_PLUGIN_OK : CheckXpti(call, "xptiActivityGetNextRecord", result);
}

uint32_t flushes = 0;

int Start(fleetprof_plugin_call* call) {
  if (is_tracing) return FLEETPROF_PLUGIN_OK;
  Library library("libxpti.so", "xptiStartTracing");
  library.Bind("xptiActivityEnable", xpti.enable);
  library.Bind("xptiActivityDisable", xpti.disable);
  library.Bind("xptiStartTracing", xpti.start);
  library.Bind("xptiStopTracing", xpti.stop);
  library.Bind("xptiActivityFlushAll", xpti.flush_all);
  library.Bind("xptiActivityGetNextRecord", xpti.next_record);
  const int result = library.Check(call);
  flushes = 0;
  return result != FLEETPROF_PLUGIN_OK ? result : Begin(call);
}

int Flush(fleetprof_plugin_call* call) {
  BeginFlush(flushes);
  const int ended = End(call);
  const int begun = Begin(call);
  return ended != FLEETPROF_PLUGIN_OK ? ended : begun;
}

void Stop() {
  fleetprof_plugin_call ignored{};
  End(&ignored);
}

constexpr fleetprof_plugin kPlugin = {FLEETPROF_PLUGIN_VERSION, sizeof kPlugin, "XPTI", Start, Flush, Stop, UnixNanos};

}  // namespace
}  // namespace fleetprof::vendor

const fleetprof_plugin* fleetprof_open_plugin(const fleetprof_plugin_host* host) {
  fleetprof::vendor::host = host;
  return &fleetprof::vendor::kPlugin;
}
