#include "agent/sources/plugin/plugin_source.h"

#include <dlfcn.h>
#include <unistd.h>

#include <cstring>
#include <new>

#include "absl/strings/str_cat.h"
#include "agent/sources/loaded_library.h"
#include "agent/sources/plugin/plugin_host.h"

namespace fleetprof::agent::plugin {
namespace {

constexpr char kForked[] = "the process was forked from one that had loaded the plug-in";

std::string MessageOf(const fleetprof_plugin_call& call) {
  const std::string_view message(call.message, strnlen(call.message, sizeof call.message));
  return message.empty() ? "the plug-in gave no reason" : std::string(message);
}

// What is wrong with a plug-in's table, or nothing.
std::string FaultOf(const fleetprof_plugin* plugin) {
  if (plugin == nullptr) return "declined to open";
  if (plugin->version != FLEETPROF_PLUGIN_VERSION) {
    return absl::StrCat("is for version ", plugin->version, " of the plug-in interface, and this agent has version ",
                        FLEETPROF_PLUGIN_VERSION);
  }
  if (plugin->struct_size < sizeof(fleetprof_plugin)) return "does not set struct_size";
  return plugin->start == nullptr || plugin->flush == nullptr || plugin->stop == nullptr ? "lacks start, flush or stop"
                                                                                         : "";
}

class PluginSource final : public DeviceSource {
 public:
  PluginSource(const SourceContext& context, Setup setup) : setup_(std::move(setup)), host_(context, setup_.id) {}

  std::string OwnName() const override { return setup_.own_name; }

  Availability Probe() override {
    Availability found = Find();
    if (!setup_.caveat.empty()) absl::StrAppend(&found.detail, ". ", setup_.caveat);
    return found;
  }

  absl::Status Attach(const SourceOptions& options) override {
    if (absl::Status status = Load(); !status.ok()) return status;
    // A plug-in cannot be asked to stop tracing calls, but the host leaves them out.
    host_.records_calls.store(options.device_calls);
    if (!is_started_ || (options.device_calls && !traces_calls_)) {
      if (absl::Status status = Start(options.device_calls); !status.ok()) return status;
    }
    ReadClock();
    if (plugin_->decode != nullptr && host_.pool.IsRunningShort()) host_.DecodeBuffers(*plugin_);
    return absl::OkStatus();
  }

  void Flush() override {
    const uint64_t loans = host_.pool.loans();
    fleetprof_plugin_call call{};
    if (plugin_->flush(&call) != FLEETPROF_PLUGIN_OK)
      host_.log.Note(absl::StrCat("Work may be missing, because the flush failed: ", MessageOf(call), "."), true);
    if (const size_t out = host_.pool.CountOut(loans_at_start_, loans); out > 0)
      host_.log.Note(absl::StrCat("The tracer did not return ", out, " of its buffers, so work may be missing."), true);
    if (plugin_->decode != nullptr) host_.DecodeBuffers(*plugin_);
    ReadClock();
    host_.log.Flush(call.unfinished);
  }

  void Detach() override {
    if (std::exchange(is_started_, false)) plugin_->stop();
    host_.log.Close();
    DiscardBuffers();
  }

  std::unique_ptr<DeviceDecoder> Decoder() override { return host_.log.Decoder(); }
  std::vector<std::string> Notes() override { return host_.log.Notes(); }
  uint64_t Disown(std::span<char> buffer) override { return RecordCache::Count(buffer); }
  uint64_t OwnBytes() const override { return borrows_.load() ? BufferPool::kBuffers * BufferPool::kBufferBytes : 0; }

  // No vendor's runtime survives a fork.
  void AfterFork() override {
    new (&mutex_) std::mutex;
    host_.log.AfterFork();
    is_started_ = false;
    if (plugin_ != nullptr) is_forked_ = true;
  }

 private:
  Availability Find() {
    if (is_forked_) return {false, kForked};
    if (!setup_.problem.empty()) return {false, setup_.problem};
    {
      const std::lock_guard lock(mutex_);
      if (!last_found_.detail.empty()) return last_found_;
    }
    if (!setup_.sign.empty() && !FindExport(host_.context.fork_gate, setup_.sign)) return {false, setup_.when_absent};
    if (IsMissing()) return {false, setup_.when_missing};
    return {true, "it is loaded for the first capture"};
  }

  bool IsMissing() const { return !setup_.when_missing.empty() && access(setup_.path.c_str(), F_OK) != 0; }

  absl::Status Load() {
    if (is_forked_) return absl::UnavailableError(kForked);
    if (!setup_.problem.empty()) return absl::FailedPreconditionError(setup_.problem);
    if (plugin_ != nullptr || !fault_.ok()) return fault_;
    std::string path = setup_.path;
    if (!setup_.sign.empty()) {
      const std::optional<FoundSymbol> sign = FindExport(host_.context.fork_gate, setup_.sign);
      if (!sign) return absl::UnavailableError(setup_.when_absent);
      if (path.empty()) path = sign->path;
    }
    if (IsMissing()) return Remember(absl::NotFoundError(setup_.when_missing));
    void* const library = LoadForGood(host_.context.fork_gate, path.c_str());
    if (library == nullptr) return Remember(absl::NotFoundError(absl::StrCat("cannot load the plug-in: ", dlerror())));
    const std::lock_guard no_fork(host_.context.fork_gate);
    const auto open = reinterpret_cast<decltype(&fleetprof_open_plugin)>(dlsym(library, "fleetprof_open_plugin"));
    const fleetprof_plugin* const plugin = open != nullptr ? open(&host_) : nullptr;
    const std::string fault = open != nullptr ? FaultOf(plugin) : "does not export fleetprof_open_plugin";
    // It stays loaded, so trying again would find the same.
    if (plugin == nullptr || !fault.empty())
      return fault_ = Remember(absl::FailedPreconditionError(absl::StrCat(path, " ", fault)));
    plugin_ = plugin;
    borrows_.store(plugin->decode != nullptr);
    return absl::OkStatus();
  }

  absl::Status Start(bool records_calls) {
    if (plugin_->decode != nullptr && !host_.pool.Map())
      return absl::ResourceExhaustedError("there is no memory for the tracer's buffers");
    if (!is_started_) {
      DiscardBuffers();
      loans_at_start_ = host_.pool.loans();
      host_.log.Open();
    }
    traces_calls_ = records_calls;
    fleetprof_plugin_call call{.record_calls = records_calls ? 1 : 0};
    const int result = plugin_->start(&call);
    if (result == FLEETPROF_PLUGIN_OK) {
      is_started_ = true;
      return Remember(absl::OkStatus());
    }
    const bool is_absent = result == FLEETPROF_PLUGIN_ABSENT;
    return Remember({is_absent ? absl::StatusCode::kUnavailable : absl::StatusCode::kInternal, MessageOf(call)});
  }

  absl::Status Remember(const absl::Status& status) {
    const char* const description = status.ok() ? plugin_->description : nullptr;
    const std::lock_guard lock(mutex_);
    last_found_ = {status.ok(), !status.ok()             ? std::string(status.message())
                                : description != nullptr ? description
                                                         : setup_.path};
    return status;
  }

  void ReadClock() {
    host_.log.ReadClock([&] { return plugin_->now != nullptr ? plugin_->now() : MonotonicNanos(); });
  }

  // Those that came back after a stop. What they point to may be gone.
  void DiscardBuffers() {
    host_.pool.Drain([](void*, size_t) {});
  }

  const Setup setup_;
  PluginHost host_;
  std::atomic<bool> borrows_ = false;
  bool is_forked_ = false;

  // For the source's thread.
  const fleetprof_plugin* plugin_ = nullptr;
  absl::Status fault_;
  bool is_started_ = false;
  bool traces_calls_ = false;
  uint64_t loans_at_start_ = 0;

  std::mutex mutex_;
  Availability last_found_;
};

}  // namespace

std::unique_ptr<Source> MakeSource(const SourceContext& context, Setup setup) {
  return std::make_unique<PluginSource>(context, std::move(setup));
}

}  // namespace fleetprof::agent::plugin
