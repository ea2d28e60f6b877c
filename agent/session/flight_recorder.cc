#include "agent/session/flight_recorder.h"

#include <unistd.h>

#include <thread>

#include "absl/strings/str_cat.h"
#include "agent/device/device_source.h"

namespace fleetprof::agent {
namespace {

// A process that exits this soon after a trigger was most likely ended by it.
constexpr int64_t kRecentNs = 60'000'000'000;

constexpr std::chrono::seconds kLongestExitWait(2);

SourceSet WithoutDevices(const Core& core, SourceSet sources) {
  for (size_t index = 0; index < kSourceCount; ++index) {
    if (core.sources[index] != nullptr && core.sources[index]->AsDevice() != nullptr)
      sources &= static_cast<SourceSet>(~Bit(static_cast<SourceId>(index)));
  }
  return sources;
}

}  // namespace

absl::StatusOr<std::shared_ptr<FlightRecorder>> FlightRecorder::Start(Core& core, Triggers& triggers,
                                                                      RingOptions options, double overhead_limit,
                                                                      std::chrono::nanoseconds source_wait) {
  const absl::StatusOr<SourceSet> chosen = core.ChooseSources(options.sources);
  if (!chosen.ok()) return chosen.status();
  const bool is_named = !options.sources.empty() || !core.settings.sources.empty();
  if (options.step_scope.empty()) options.step_scope = core.settings.step_scope;
  options.record_shapes |= core.settings.shapes;
  options.light |= core.settings.light;
  std::shared_ptr<FlightRecorder> flight(
      new FlightRecorder(core, triggers, std::move(options), is_named ? *chosen : WithoutDevices(core, *chosen)));
  flight->lease_->LetFailuresGo();
  flight->lease_->WaitForFirstTry(source_wait);
  const auto disown = [&core](SourceId source, std::span<char> buffer) {
    return core.sources[static_cast<size_t>(source)]->AsDevice()->Disown(buffer);
  };
  absl::StatusOr<std::unique_ptr<Ring>> ring =
      Ring::Open(core.recorder, flight->sources_, flight->options_.bytes, disown);
  if (!ring.ok()) return ring.status();
  flight->ring_ = *std::move(ring);
  core.BeginCapture(flight->sources_);
  flight->shedder_ = std::make_unique<Shedder>(core, *flight->ring_, *flight->lease_, flight->sources_,
                                               flight->source_options(), overhead_limit);
  flight->ReadRules();
  triggers.calls().SetOpen(true);
  flight->thread_ = core.host.Run("fleetprof-ring", [self = flight.get()] { self->Live(); });
  if (!flight->thread_.valid()) return absl::ResourceExhaustedError("the process cannot start another thread");
  return flight;
}

FlightRecorder::FlightRecorder(Core& core, Triggers& triggers, RingOptions options, SourceSet sources)
    : core_(core),
      triggers_(triggers),
      options_(std::move(options)),
      sources_(sources),
      lease_(core.runner.Acquire(sources, source_options())),
      bytes_(options_.bytes) {}

FlightRecorder::~FlightRecorder() {
  if (ring_ == nullptr) return;
  triggers_.calls().SetOpen(false);
  is_ending_.store(true);
  core_.recorder.WakeRing();
  if (thread_.valid()) thread_.wait();
  shedder_.reset();
  core_.EndCapture(sources_);
}

void FlightRecorder::ReadRules() {
  std::vector<local::TriggerRule> rules;
  for (const std::string& text : triggers_.Status().settings.rules)
    rules.push_back(local::ParseTriggerRule(text).value);
  const auto offer = [this](const Sighting& sighting) { return triggers_.Offer(sighting); };
  ring_->Watch(rules.empty() ? nullptr : std::make_unique<Lookout>(rules, options_.step_scope, offer));
}

void FlightRecorder::Live() {
  Description description(core_, *lease_, sources_, [this](trace::CaptureReport& report) {
    report.owner = "the flight recorder";
    report.buffer_bytes = bytes_;
    report.stop_reason = "crash";
    report.start_unix_ns = ring_->opened().unix_ns;
    report.stop_unix_ns = UnixNanos();
    Explain(report);
  });
  std::optional<std::string> folder;  // To sweep.
  auto sweep_at = std::chrono::steady_clock::now() + kSweepInterval;
  std::future<void> sweeping;
  bool is_settled = false;
  const auto take_turn = [&] {
    if (!folder) folder = IsForkedChild() ? "" : core_.host.RuntimeFolder();
    const uint64_t turn = turns_wanted_.load();
    triggers_.OfferCalls();
    if (!is_settled && ring_->has_events()) {
      std::future<void> settling = core_.host.RunApart("fleetprof-file", [&] { Settle(); });
      settling.valid() ? settling.get() : Settle();
      is_settled = true;
    }
    if (is_settled) Tend(description);
    turns_done_.store(turn);
    if (folder->empty() || std::chrono::steady_clock::now() < sweep_at || IsBusy(sweeping)) return;
    sweep_at = std::chrono::steady_clock::now() + kSweepInterval;
    sweeping = core_.host.RunApart("fleetprof-dead", [&] { RemoveOldRings(*folder, core_.settings.keep); });
  };
  while (!is_ending_.load()) {
    if (Survives(take_turn)) {
      ring_->Wait(is_settled ? std::optional(kTendInterval) : std::nullopt);
    } else {
      has_run_out_.store(true);
      std::this_thread::sleep_for(kTendInterval);
    }
  }
  if (sweeping.valid()) sweeping.wait();
}

void FlightRecorder::Tend(Description& description) {
  const uint64_t other_windows = other_windows_.load();
  const bool was_alone = ring_->is_alone();
  const Ring::Marks marks = ring_->Tend();
  shedder_->Tend();
  if (file_ == nullptr) return;
  file_->Update(core_.recorder.clock().Read(), marks.overwritten, marks.lost, description.Text());
  const std::lock_guard lock(mutex_);
  file_->SetBehind(!was_alone || other_windows_.load() != other_windows);
  if (is_published_) return;
  file_->Publish();
  is_published_ = true;
}

void FlightRecorder::NoteOtherWindow() {
  const std::lock_guard lock(mutex_);
  ++other_windows_;
  if (file_ != nullptr) file_->SetBehind(true);
}

void FlightRecorder::Settle() {
  // Once its pages are touched the kernel counts them, and the promise can go.
  const absl::StatusOr<MemoryLedger::Promise> promise =
      core_.ledger.Reserve(options_.bytes, MemoryLedger::Fit::kShrink);
  const std::lock_guard lock(mutex_);
  bytes_ = (promise.ok() ? promise->bytes() : local::kMinBufferBytes) / chunk::kBytes * chunk::kBytes;
  if (bytes_ + chunk::kBytes <= options_.bytes)
    notes_.push_back(
        absl::StrCat("The ring was reduced to ", local::FormatSize(bytes_), " to fit the process's memory limit."));

  absl::StatusOr<std::unique_ptr<RingFile>> file = absl::CancelledError("the process is exiting");
  if (wants_file_) file = CreateRingFile(core_, bytes_);
  if (file.ok()) {
    const std::optional<local::ListenAddress>& listen = core_.settings.listen;
    (*file)->Begin(ring_->opened(), sources_, options_.step_scope,
                   {.listen = listen ? listen->text : "", .is_forked = IsForkedChild()});
  }
  const absl::Status in_file = file.ok() ? ring_->Settle(bytes_, (*file)->fd(), chunk::kBytes) : file.status();
  if (in_file.ok()) {
    file_ = *std::move(file);
    file_->CloseDescriptor();
    return;
  }
  notes_.push_back(absl::StrCat("The ring would not survive a crash: ", in_file.message(), "."));
  // If this fails too, it goes on with ordinary chunks.
  ring_->Settle(bytes_, -1, 0).IgnoreError();
}

RingStatus FlightRecorder::Status() {
  RingStatus status{.began_unix_ns = ring_->opened().unix_ns, .complete_since_unix_ns = ring_->CompleteSince()};
  for (size_t index = 0; index < kSourceCount; ++index) {
    if ((sources_ & Bit(static_cast<SourceId>(index))) != 0) status.sources.push_back(core_.SourceName(index));
  }
  shedder_->AddTo(status);
  const std::lock_guard lock(mutex_);
  status.bytes = bytes_;
  status.notes = notes_;
  if (has_run_out_.load())
    status.notes.emplace_back(
        "The process ran out of memory at times, so the ring may lack events, and triggers may have been missed.");
  return status;
}

void FlightRecorder::Explain(trace::CaptureReport& report) const {
  report.triggers = triggers_.Between(report.start_unix_ns, report.stop_unix_ns);
  shedder_->Explain(report);
}

void FlightRecorder::AtExit() {
  // The last range may be the slow one, or a call the first event.
  if (!triggers_.Status().settings.rules.empty() || triggers_.HasUncollected(UnixNanos() - kRecentNs)) {
    const uint64_t turn = ++turns_wanted_;
    core_.recorder.WakeRing();
    const auto limit = std::chrono::steady_clock::now() + kLongestExitWait;
    while (turns_done_.load() < turn && std::chrono::steady_clock::now() < limit) usleep(200);
    if (triggers_.HasUncollected(UnixNanos() - kRecentNs)) return;
  }
  const std::lock_guard lock(mutex_);
  wants_file_ = false;
  if (file_ != nullptr) unlink(file_->path().c_str());
}

}  // namespace fleetprof::agent
