#include "agent/session/capture.h"

#include <algorithm>

#include "absl/cleanup/cleanup.h"
#include "absl/strings/str_cat.h"
#include "agent/export/digest.h"
#include "agent/export/xspace_export.h"
#include "agent/session/explain.h"
#include "agent/session/pacer.h"

namespace fleetprof::agent {
namespace {

constexpr std::chrono::seconds kLongestFlush(5);

}  // namespace

absl::StatusOr<std::shared_ptr<const ExportPlan>> Trace::Plan(const ExportOptions& options) const {
  const std::lock_guard lock(mutex_);
  if (plan_ == nullptr || planned_ != options) {
    plan_.reset();
    absl::StatusOr<std::unique_ptr<ExportPlan>> plan = PlanExport(*recording_, activities_, report_, options, limits_);
    if (!plan.ok()) return plan.status();
    plan_ = *std::move(plan);
    planned_ = options;
  }
  // The plan is second, so it goes before the trace that it refers to.
  const auto both = std::make_shared<std::pair<std::shared_ptr<const Trace>, std::shared_ptr<const ExportPlan>>>(
      shared_from_this(), plan_);
  return std::shared_ptr<const ExportPlan>(both, plan_.get());
}

trace::Digest Trace::Summarize() const {
  const std::lock_guard lock(mutex_);
  if (!digest_) digest_ = MakeDigest(*recording_, activities_, limits_.memory_bytes, limits_.pace);
  return *digest_;
}

absl::StatusOr<std::unique_ptr<Capture>> Capture::Prepare(Core& core, SessionOptions options,
                                                          std::shared_ptr<FlightRecorder> flight) {
  const local::Settings& settings = core.settings;
  if (options.from_ring && flight == nullptr) {
    return absl::FailedPreconditionError(
        "its flight recorder is off, so it has no past. Turn that on with `fleetprof configure`, or with "
        "`fleetprof run --flight-recorder 64MiB`");
  }
  if (flight != nullptr) options.sources = flight->options().sources;
  if (flight != nullptr && options.step_scope.empty()) options.step_scope = flight->options().step_scope;
  const absl::StatusOr<SourceSet> sources = flight != nullptr ? flight->sources() : core.ChooseSources(options.sources);
  if (!sources.ok()) return sources.status();
  if (options.sources.empty()) options.sources = settings.sources;
  if (options.step_scope.empty()) options.step_scope = settings.step_scope;
  options.record_shapes |= settings.shapes;
  options.light |= settings.light;

  const bool is_default = options.buffer_bytes == 0;
  if (is_default) {
    const uint64_t whole = settings.buffer.value_or(local::kDefaultBufferBytes);
    // A copy needs little more than the ring has.
    const uint64_t most = flight != nullptr ? flight->options().bytes * 5 / 4 + local::kMinBufferBytes : whole;
    options.buffer_bytes = std::max(std::min(whole / options.default_buffer_divisor, most), local::kMinBufferBytes);
  } else if (options.buffer_bytes < local::kMinBufferBytes || options.buffer_bytes > local::kMaxBufferBytes) {
    return absl::InvalidArgumentError(absl::StrCat("a buffer must be between ",
                                                   local::FormatSize(local::kMinBufferBytes), " and ",
                                                   local::FormatSize(local::kMaxBufferBytes)));
  } else if (options.buffer_bytes > settings.limits.max_buffer && !options.in_process) {
    return absl::InvalidArgumentError(absl::StrCat(
        "a buffer of ", local::FormatSize(options.buffer_bytes), " is past the agent's limit of ",
        local::FormatSize(settings.limits.max_buffer), ". Start the process with a larger FLEETPROF_MAX_BUFFER"));
  }
  absl::StatusOr<MemoryLedger::Promise> promise =
      core.ledger.Reserve(options.buffer_bytes, is_default ? MemoryLedger::Fit::kShrink : MemoryLedger::Fit::kExact);
  if (!promise.ok()) return promise.status();
  // A device's tracer asks for buffers as soon as it is attached, which may be long before the window opens. A window
  // of no sources maps the pool for it. If that fails, so will the real one, which says why.
  if (flight == nullptr) core.recorder.Open(0, promise->bytes() / 2).IgnoreError();
  return std::unique_ptr<Capture>(
      new Capture(core, std::move(options), *sources, *std::move(promise), std::move(flight)));
}

Capture::Capture(Core& core, SessionOptions options, SourceSet sources, MemoryLedger::Promise promise,
                 std::shared_ptr<FlightRecorder> flight)
    : core_(core),
      options_(std::move(options)),
      sources_(sources),
      budget_bytes_(promise.bytes()),
      export_bytes_(std::clamp<uint64_t>(budget_bytes_ / 16, 256 << 10, 16 << 20)),
      promise_(std::move(promise)),
      lease_(core.runner.Acquire(flight != nullptr ? 0 : sources,
                                 {.record_shapes = options_.record_shapes, .device_calls = !options_.light})),
      flight_(std::move(flight)) {}

Capture::~Capture() {
  if (window_ != nullptr) core_.EndCapture(sources_);
}

absl::Status Capture::Open() {
  const uint64_t bytes = budget_bytes_ - export_bytes_;
  uint64_t sources_own = 0;
  for (size_t index = 0; index < kSourceCount; ++index) {
    if ((lease_->AttachedDevices() & Bit(static_cast<SourceId>(index))) != 0)
      sources_own += core_.sources[index]->AsDevice()->OwnBytes();
  }
  absl::StatusOr<std::unique_ptr<Window>> window =
      core_.recorder.Open(sources_, bytes - std::min(sources_own, bytes / 2));
  if (!window.ok()) return window.status();
  window_ = *std::move(window);
  core_.BeginCapture(sources_);
  return absl::OkStatus();
}

std::shared_ptr<const Trace> Capture::Close(std::string stop_reason, std::optional<uint64_t> stop_ticks) {
  if (const SourceSet devices = lease_->AttachedDevices(); devices != 0) {
    stop_ticks = stop_ticks.value_or(core_.recorder.clock().Ticks());
    window_->Narrow(devices);
    lease_->Flush(kLongestFlush);
  }
  absl::Cleanup end = [&] { core_.EndCapture(sources_); };
  auto recording = std::make_unique<Recording>(std::exchange(window_, nullptr), options_.step_scope, stop_ticks);
  std::move(end).Invoke();
  lease_->Sample();
  return MakeTrace(std::move(recording), *lease_, std::move(stop_reason), {});
}

std::shared_ptr<const Trace> Capture::Cut(int64_t from_unix_ns, int64_t until_unix_ns) {
  const std::shared_ptr<FlightRecorder> flight = flight_;
  const std::shared_lock unchanging = flight->shedder().Hold();
  flight->lease().Flush(kLongestFlush);
  absl::StatusOr<Ring::Past> past = flight->ring().Take(from_unix_ns, until_unix_ns, budget_bytes_ - export_bytes_);
  std::vector<std::string> warnings = flight->Status().notes;
  if (!past.ok()) {
    warnings.push_back(absl::StrCat("The ring could not be read: ", past.status().message(), "."));
    const Anchor now = core_.recorder.clock().Read();
    past = Ring::Past{{.opened = now, .closed = now, .stop_ticks = now.ticks}, from_unix_ns};
  }
  flight->lease().Sample();
  const int64_t complete_since = past->complete_since_unix_ns;
  auto recording = std::make_unique<Recording>(std::move(past->snapshot), options_.step_scope);
  if (complete_since > from_unix_ns) {
    // Unless it has wrapped, the recording begins where the ring did.
    const bool has_wrapped = complete_since > recording->start_unix_ns() + 1'000'000;
    warnings.push_back(ExplainShortPast(until_unix_ns - from_unix_ns, until_unix_ns - complete_since, has_wrapped));
  }
  return MakeTrace(std::move(recording), flight->lease(), "ring", std::move(warnings));
}

std::shared_ptr<const Trace> Capture::MakeTrace(std::unique_ptr<Recording> recording, SourceRunner::Lease& lease,
                                                std::string stop_reason, std::vector<std::string> warnings) {
  trace::CaptureReport report{.identity = core_.Identity(),
                              .session_id = options_.id,
                              .owner = options_.owner,
                              .start_unix_ns = recording->start_unix_ns(),
                              .stop_unix_ns = recording->stop_unix_ns(),
                              .stop_reason = std::move(stop_reason),
                              .buffer_bytes = budget_bytes_,
                              .used_bytes = recording->used_bytes(),
                              .steps = recording->steps(),
                              .warnings = std::move(warnings)};
  if (budget_bytes_ < options_.buffer_bytes) {
    report.warnings.push_back(absl::StrCat("The buffer was reduced from ", local::FormatSize(options_.buffer_bytes),
                                           " to ", local::FormatSize(budget_bytes_),
                                           " to fit the process's memory limit."));
  }
  const ExportLimits limits{export_bytes_, MakePace(core_.cgroup.Cores())};
  // "cpu" asks for whichever of its sources the process has.
  std::vector<std::string> asked_for = options_.sources;
  std::erase(asked_for, "cpu");
  asked_for = local::ExpandSources(asked_for).value;
  std::vector<Activity> activities;
  for (size_t index = 0; index < kSourceCount; ++index) {
    const auto id = static_cast<SourceId>(index);
    if ((sources_ & Bit(id)) == 0) continue;
    Source* const source = core_.sources[index].get();
    const std::string name = core_.SourceName(index);
    if (source != nullptr) recording->NameThreads(source->ThreadNames());
    SourceFacts facts{.name = name,
                      .asked_for = std::ranges::find(asked_for, name) != asked_for.end(),
                      .found = source != nullptr ? source->Probe().detail : "",
                      .outcome = lease.Outcome(id),
                      .counts = recording->counts(id),
                      .has_room = report.used_bytes < budget_bytes_ / 4};
    // Now and not at export, since the names that its buffers point to may die when the source detaches.
    const bool has_buffers = source != nullptr && (lease.AttachedDevices() & Bit(id)) != 0;
    if (const std::unique_ptr<DeviceDecoder> decoder = has_buffers ? source->AsDevice()->Decoder() : nullptr) {
      Activity& activity = activities.emplace_back(DecodeActivity(*recording, id, *decoder, limits.pace));
      activity.source_name = name;
      facts.counts = activity.counts;
      facts.outcome.notes.insert(facts.outcome.notes.end(), activity.notes.begin(), activity.notes.end());
    }
    ExplainSource(facts, report);
  }
  if (flight_ != nullptr) std::exchange(flight_, nullptr)->Explain(report);
  for (size_t index = 0; index < kSourceCount; ++index) {
    if ((sources_ & Bit(static_cast<SourceId>(index))) != 0 && core_.sources[index] != nullptr)
      core_.sources[index]->AddToReport(report);
  }
  ExplainCapture(options_, report);
  lease_.reset();
  promise_.ReduceTo(export_bytes_);
  return std::make_shared<Trace>(std::move(promise_), std::move(recording), std::move(activities), std::move(report),
                                 limits);
}

}  // namespace fleetprof::agent
