#include "agent/sources/cupti/cupti_source.h"

#include <chrono>
#include <new>
#include <thread>

#include "absl/strings/str_cat.h"
#include "agent/device/device_source.h"
#include "agent/sources/cupti/buffers.h"
#include "agent/sources/cupti/decoder.h"
#include "agent/sources/cupti/driver.h"
#include "agent/sources/cupti/rivals.h"
#include "agent/sources/cupti/subscription.h"
#include "local/settings.h"

namespace fleetprof::agent::cupti {
namespace {

// A flush gives no times for work that is still running, and waiting for the device could break a graph that the
// application is capturing. So work that was launched before the stop gets this long to finish.
constexpr std::chrono::milliseconds kGraceForRunningWork(250);

constexpr char kNotInitialised[] = "the process has not initialised CUDA";
constexpr char kForked[] = "the process was forked from one that uses CUDA";

// Binds CUPTI, once. Never destroyed: CUPTI keeps its callbacks.
struct Bound {
  Bound(Recorder& recorder, const Library& found) : library(found), buffers(recorder, found), subscription(found) {}

  const Library library;
  Buffers buffers;
  Subscription subscription;
};

class CuptiSource final : public DeviceSource {
 public:
  explicit CuptiSource(SourceContext context) : context_(std::move(context)) {}

  Availability Probe() override {
    {
      const std::lock_guard lock(mutex_);
      if (is_forked_) return {false, kForked};
      if (!description_.empty())
        return {true, description_ + (is_attached_ ? ". CUPTI is attached to the process" : "")};
    }
    return Driver::IsLoaded(context_.fork_gate) ? Availability{true, "CUDA's driver is loaded"}
                                                : Availability{false, Driver::ExplainAbsence(context_.fork_gate)};
  }

  absl::Status Attach(const SourceOptions& options) override {
    absl::Status status = gave_up_.ok() ? KeepTracing(options) : gave_up_;
    gave_up_ = absl::OkStatus();
    return status;
  }

  void Flush() override {
    if (!bound_->subscription.is_subscribed() || bound_->subscription.has_died()) return;
    const Buffers& buffers = bound_->buffers;
    const uint64_t returned = buffers.returned();
    const bool any_is_out = buffers.lent() - returned > lost_buffers_;
    if (any_is_out) std::this_thread::sleep_for(kGraceForRunningWork);
    // The flush would cut off the records of its work.
    if (rivals_.TorchProfilerIsRunning()) return YieldToTorch().IgnoreError();
    const absl::Status flushed =
        bound_->library.Check("cuptiActivityFlushAll", bound_->library.flush_all(CUPTI_ACTIVITY_FLAG_FLUSH_FORCED));
    size_t dropped = 0;
    bound_->library.take_dropped_count(nullptr, 0, &dropped);
    context_.recorder.Count(SourceId::kCupti, Loss::kDropped, dropped);
    SampleClocks();
    if (dropped > 0) AddNote(absl::StrCat("CUPTI itself dropped ", dropped, " of the records."));
    if (!flushed.ok()) return GiveUp(Subscription::Ending::kDisable, flushed.message()).IgnoreError();
    // A tool that registers its own callbacks gets our buffers, and CUPTI tells nobody.
    if (any_is_out && buffers.returned() == returned)
      GiveUp(Subscription::Ending::kYield, rivals_.Holder("") + " took CUPTI over").IgnoreError();
  }

  void Detach() override {
    // A torch.profiler that records only the CPU leaves our tracing on. One that uses CUPTI takes the callbacks.
    const std::optional<uint64_t> lent = std::exchange(lent_at_yield_, std::nullopt);
    if (lent && bound_->buffers.lent() > *lent && !is_forked_ && !bound_->subscription.is_subscribed() &&
        !rivals_.TorchProfilerIsRunning()) {
      bound_->subscription.Subscribe().IgnoreError();
    }
    if (bound_ != nullptr && !is_forked_ && bound_->subscription.is_subscribed()) {
      const bool is_taken = rivals_.TorchProfilerIsRunning();
      End(is_taken     ? Subscription::Ending::kYield
          : finalizes_ ? Subscription::Ending::kFinalize
                       : Subscription::Ending::kDisable);
    }
    gave_up_ = absl::OkStatus();
    const std::lock_guard lock(mutex_);
    notes_.clear();
    clocks_ = {};
    losses_are_known_ = true;
  }

  std::unique_ptr<DeviceDecoder> Decoder() override {
    const std::lock_guard lock(mutex_);
    if (description_.empty()) return nullptr;
    std::unique_ptr<DeviceDecoder> decoder = MakeDecoder(bound_->library, trusts_graph_ids_);
    decoder->clocks.assign(clocks_.begin(), clocks_.end());
    decoder->devices = devices_;
    decoder->losses_are_known = losses_are_known_;
    return decoder;
  }

  std::vector<std::string> Notes() override {
    const std::lock_guard lock(mutex_);
    return notes_;
  }

  // There are buffers only once CUPTI is bound.
  uint64_t Disown(std::span<char> buffer) override { return CountRecords(bound_->library, buffer, true); }

  bool HoldsTracer() const override { return holds_tracer_.load(); }

  // CUDA cannot be used in the child of a process that has initialised it, and its locks may be taken.
  void AfterFork() override {
    new (&mutex_) std::mutex;
    is_forked_ = bound_ != nullptr;
    holds_tracer_.store(false);
  }

 private:
  absl::Status KeepTracing(const SourceOptions& options) {
    if (absl::Status status = Connect(); !status.ok()) return status;
    Subscription& subscription = bound_->subscription;
    if (!subscription.is_subscribed()) {
      if (absl::Status status = Begin(); !status.ok()) return status;
    }
    SampleClocks();
    if (subscription.has_died()) return GiveUp(Subscription::Ending::kYield, "CUPTI met a fatal error, and stopped");
    if (rivals_.TorchProfilerIsRunning()) return YieldToTorch();
    const absl::Status status = subscription.TraceCalls(options.device_calls);
    return status.ok() ? status : GiveUp(Subscription::Ending::kDisable, status.message());
  }

  absl::Status Connect() {
    if (is_forked_) return absl::UnavailableError(kForked);
    if (bound_ != nullptr) return absl::OkStatus();
    if (!driver_.ok()) driver_ = Driver::Bind(context_.fork_gate);
    if (!driver_.ok()) return driver_.status();
    if (!driver_->IsInitialised()) return absl::UnavailableError(kNotInitialised);
    const absl::StatusOr<Library> library = Library::Find(context_, driver_->Version());
    if (!library.ok()) return library.status();
    bound_ = new Bound(context_.recorder, *library);
    return absl::OkStatus();
  }

  absl::Status Begin() {
    Subscription& subscription = bound_->subscription;
    absl::Status status =
        rivals_.TorchProfilerIsRunning() ? absl::AlreadyExistsError("torch.profiler") : subscription.Subscribe();
    if (absl::IsAlreadyExists(status)) {
      return absl::AlreadyExistsError(
          rivals_.Holder(status.message()) +
          " is using CUPTI in this process. Host events were saved. Capture again when it stops");
    }
    if (!status.ok()) return status;
    const local::Settings settings = local::ReadSettings(context_.variable);
    finalizes_ = settings.cupti_finalize;
    std::map<uint16_t, DeviceInfo> devices = driver_->Devices();
    // Where kernels stay on between captures, a buffer may be out for good reason.
    if (bound_->library.version >= kCuda13_0 || has_yielded_)
      lost_buffers_ = bound_->buffers.lent() - bound_->buffers.returned();
    SampleClocks();
    if (status = subscription.Trace(settings.cupti_device_memory); !status.ok()) {
      End(Subscription::Ending::kDisable);
      return status;
    }
    holds_tracer_.store(true);
    Describe(std::move(devices));
    return absl::OkStatus();
  }

  void Describe(std::map<uint16_t, DeviceInfo> devices) {
    const uint32_t version = bound_->library.version;
    const uint64_t memory = bound_->subscription.device_memory();
    const std::lock_guard lock(mutex_);
    trusts_graph_ids_ = description_.empty() || version < kCuda13_0 || version >= kCuda13_1Update1;
    description_ = absl::StrCat(
        bound_->library.Name(), " on ", devices.size(), devices.size() == 1 ? " GPU" : " GPUs",
        memory != 0 ? ", with at most " + local::FormatSize(memory) + " of GPU memory for each context" : "");
    devices_ = std::move(devices);
    is_attached_ = true;
    if (memory == 0) notes_.emplace_back("CUPTI took no limit on its GPU memory.");
    if (!trusts_graph_ids_) {
      notes_.emplace_back(
          "The kernels of CUDA graphs are not linked to their launches: after its first capture, this CUPTI gives them "
          "wrong ids.");
    }
    if (version < kCuda13_0 && !finalizes_) {
      notes_.emplace_back(
          "CUPTI stays attached and goes on timing kernels, which can slow their launches. Before CUDA 13, turning "
          "that off can deadlock. See FLEETPROF_CUPTI_FINALIZE.");
    }
    if (version < kCuda12_6 && finalizes_) {
      notes_.emplace_back("Before CUDA 12.6, FLEETPROF_CUPTI_FINALIZE can crash a process that uses CUDA graphs.");
    }
  }

  void End(Subscription::Ending ending) {
    has_yielded_ = ending == Subscription::Ending::kYield;
    const bool is_detached = bound_->subscription.End(ending);
    holds_tracer_.store(false);
    const std::lock_guard lock(mutex_);
    is_attached_ = !is_detached;
  }

  // Lets go in the middle of a capture, which keeps the buffers that have come back.
  absl::Status GiveUp(Subscription::Ending ending, std::string_view cause) {
    End(ending);
    AddNote(absl::StrCat("GPU activity is incomplete: ", cause, "."));
    const std::lock_guard lock(mutex_);
    losses_are_known_ = false;
    return gave_up_ = absl::AbortedError(cause);
  }

  absl::Status YieldToTorch() {
    lent_at_yield_ = bound_->buffers.lent();
    return GiveUp(Subscription::Ending::kYield, "torch.profiler took CUPTI over");
  }

  void AddNote(std::string note) {
    const std::lock_guard lock(mutex_);
    if (notes_.size() < 16) notes_.push_back(std::move(note));
  }

  // Once torch.profiler has run, CUPTI's records are in cycles for good, whatever cuptiGetTimestamp gives.
  void SampleClocks() {
    const Clock& clock = context_.recorder.clock();
    const std::array readings = {ClockTrack::Read(clock,
                                                  [&] {
                                                    uint64_t now = 0;
                                                    return bound_->library.timestamp(&now) == CUPTI_SUCCESS ? now : 0;
                                                  }),
                                 ClockTrack::Read(clock, processor::ReadCycles),
                                 ClockTrack::Read(clock, [] { return static_cast<uint64_t>(UnixNanos()); })};
    const std::lock_guard lock(mutex_);
    for (size_t i = 0; i < readings.size(); ++i) clocks_[i].Add(readings[i], MonotonicNanos());
  }

  const SourceContext context_;
  std::atomic<bool> holds_tracer_ = false;
  bool is_forked_ = false;

  // For the source's thread.
  Rivals rivals_{context_};
  absl::StatusOr<Driver> driver_;
  Bound* bound_ = nullptr;
  absl::Status gave_up_;  // Until Attach has reported it. Only a later capture may take CUPTI again.
  bool finalizes_ = false;
  bool has_yielded_ = false;
  std::optional<uint64_t> lent_at_yield_;  // To torch.profiler, since the last Detach.
  uint64_t lost_buffers_ = 0;              // Lent in earlier captures, and never returned.

  std::mutex mutex_;
  std::string description_;  // Empty until it has traced.
  bool is_attached_ = false;
  bool trusts_graph_ids_ = true;
  bool losses_are_known_ = true;
  std::map<uint16_t, DeviceInfo> devices_;
  std::array<ClockTrack, 3> clocks_;
  std::vector<std::string> notes_;
};

}  // namespace

std::unique_ptr<Source> MakeSource(const SourceContext& context) { return std::make_unique<CuptiSource>(context); }

}  // namespace fleetprof::agent::cupti
