// The agent's side of fleetprof/plugin.h. It trusts nothing that a plug-in gives it.
#ifndef FLEETPROF_AGENT_SOURCES_PLUGIN_PLUGIN_HOST_H_
#define FLEETPROF_AGENT_SOURCES_PLUGIN_PLUGIN_HOST_H_

#include <pthread.h>

#include <array>
#include <atomic>
#include <optional>
#include <string_view>

#include "agent/device/device_log.h"
#include "agent/sources/plugin/buffer_pool.h"
#include "agent/sources/source.h"
#include "fleetprof/plugin.h"

namespace fleetprof::agent::plugin {

// Never destroyed, once a plug-in has it.
class PluginHost : public fleetprof_plugin_host {
 public:
  PluginHost(SourceContext given, SourceId source);

  // Has the plug-in decode each buffer that has come back, and reports those that it was refused.
  void DecodeBuffers(const fleetprof_plugin& plugin);

  const SourceContext context;
  DeviceLog log;
  BufferPool pool;
  std::atomic<bool> records_calls = false;

 private:
  static PluginHost& Of(const fleetprof_plugin_host* host);

  // For a call from the plug-in, into which nothing may be thrown.
  void OrCountLoss(absl::FunctionRef<void()> call);
  void Emit(const fleetprof_device_record* given);
  std::optional<std::string_view> ReadName(const char* name);
  void* OpenLibrary(const char* symbol, const char* file);

  const SourceId source_;
  std::atomic<bool> has_refused_ = false;
  std::atomic<pthread_t> decoding_thread_ = 0;
  std::array<uintptr_t, 16> readable_pages_{};  // For that thread, and for one buffer.
};

}  // namespace fleetprof::agent::plugin

#endif  // FLEETPROF_AGENT_SOURCES_PLUGIN_PLUGIN_HOST_H_
