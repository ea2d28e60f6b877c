#include "agent/sources/level_zero/level_zero_source.h"

#include <new>

#include "absl/cleanup/cleanup.h"
#include "absl/strings/str_cat.h"
#include "agent/sources/level_zero/hooks.h"

namespace fleetprof::agent::level_zero {
namespace {

// A driver that gives its resolution in whole nanoseconds may be this far off.
constexpr double kMaxDrift = 0.02;

constexpr char kForked[] = "the process was forked from one that uses Level Zero";

absl::Status Check(const char* call, ze_result_t result) {
  return Ok(result)
             ? absl::OkStatus()
             : absl::InternalError(absl::StrCat(call, " failed with 0x", absl::Hex(static_cast<uint32_t>(result)),
                                                ". Is libze_tracing_layer.so.1 installed beside the loader?"));
}

class LevelZeroSource final : public DeviceSource {
 public:
  explicit LevelZeroSource(SourceContext context)
      : context_(std::move(context)), log_(context_.recorder, SourceId::kLevelZero, kMaxDrift) {}

  Availability Probe() override {
    if (is_forked_) return {false, kForked};
    if (const size_t devices = device_count_.load(); devices > 0)
      return {true, absl::StrCat("Level Zero, with ", devices, devices == 1 ? " device" : " devices and sub-devices")};
    return Api::IsLoaded(context_.fork_gate) ? Availability{true, "Level Zero's loader is loaded"}
                                             : Availability{false, Api::kAbsent};
  }

  absl::Status Attach(const SourceOptions& options) override {
    if (absl::Status status = Connect(); !status.ok()) return status;
    Hooks& hooks = *hooks_.load();
    const absl::Cleanup unhide = HideOwnCalls();
    hooks.records_calls.store(options.device_calls);
    if (!is_tracing_) {
      log_.Open();
      size_t devices = 0;
      if (absl::Status status = Check("zelEnableTracingLayer", hooks.tracer.Open(devices)); !status.ok()) return status;
      is_tracing_ = true;
      device_count_.store(devices);
    }
    hooks.tracer.Poll();
    log_.ReadClock(MonotonicNanos);
    return absl::OkStatus();
  }

  void Flush() override {
    const absl::Cleanup unhide = HideOwnCalls();
    const uint64_t unfinished = hooks_.load()->tracer.Flush();
    log_.ReadClock(MonotonicNanos);
    log_.Flush(unfinished);
  }

  // The tracer itself stays enabled. Destroying it would wait for every call that is in progress, and one may be a wait
  // that never ends. With the layer off it is not called.
  void Detach() override {
    if (!std::exchange(is_tracing_, false)) return;
    const absl::Cleanup unhide = HideOwnCalls();
    hooks_.load()->records_calls.store(false);
    hooks_.load()->tracer.Close();
    log_.Close();
  }

  std::unique_ptr<DeviceDecoder> Decoder() override {
    Hooks* const hooks = hooks_.load();
    return hooks != nullptr ? log_.Decoder(hooks->tracer.Converter()) : nullptr;
  }

  uint64_t Disown(std::span<char> buffer) override { return RecordCache::Count(buffer); }

  std::vector<std::string> Notes() override {
    Hooks* const hooks = hooks_.load();
    std::vector<std::string> notes = hooks != nullptr ? hooks->tracer.Notes() : std::vector<std::string>();
    for (std::string& note : log_.Notes()) notes.push_back(std::move(note));
    return notes;
  }

  void AfterFork() override {
    log_.AfterFork();
    is_tracing_ = false;
    if (Hooks* const hooks = hooks_.exchange(nullptr)) is_forked_ = hooks->is_forked = true;
  }

 private:
  std::function<void()> HideOwnCalls() {
    hooks_.load()->own_thread.store(pthread_self());
    return [this] { hooks_.load()->own_thread.store(0); };
  }

  absl::Status Connect() {
    if (is_forked_) return absl::UnavailableError(kForked);
    if (hooks_.load() != nullptr) return absl::OkStatus();
    if (!api_.ok()) api_ = Api::Bind(context_.fork_gate);
    if (!api_.ok()) return api_.status();
    if (unused_hooks_ == nullptr) unused_hooks_ = new Hooks(*api_, context_.recorder, log_);
    // Before the application has initialised Level Zero, this fails and does no harm. Turning the layer on would seem
    // to succeed, and it would then never call us.
    const zel_tracer_desc_t wanted{.stype = ZEL_STRUCTURE_TYPE_TRACER_DESC, .pUserData = unused_hooks_};
    zel_tracer_handle_t tracer = nullptr;
    const ze_result_t made = api_->zelTracerCreate(&wanted, &tracer);
    if (made == ZE_RESULT_ERROR_UNINITIALIZED)
      return absl::UnavailableError(
          "the process has not initialised Level Zero, or its tracing layer is not installed");
    if (!Ok(made)) return Check("zelTracerCreate", made);
    Register(*api_, tracer);
    absl::Status status = Check("zelTracerSetEnabled", api_->zelTracerSetEnabled(tracer, 1));
    if (status.ok()) hooks_.store(unused_hooks_);
    return status;
  }

  const SourceContext context_;
  DeviceLog log_;
  std::atomic<Hooks*> hooks_ = nullptr;
  std::atomic<size_t> device_count_ = 0;
  bool is_forked_ = false;

  // For the source's thread.
  absl::StatusOr<Api> api_;
  Hooks* unused_hooks_ = nullptr;
  bool is_tracing_ = false;
};

}  // namespace

std::unique_ptr<Source> MakeSource(const SourceContext& context) { return std::make_unique<LevelZeroSource>(context); }

}  // namespace fleetprof::agent::level_zero
