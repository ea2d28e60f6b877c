#include "agent/session/flight_recorder.h"

#include <unistd.h>

#include "absl/strings/str_cat.h"
#include "agent/device/device_source.h"
#include "trace/report_json.h"

namespace fleetprof::agent {
namespace {

// What another window shares with the ring reaches the file at least this often.
constexpr std::chrono::milliseconds kTendInterval(100);
constexpr int64_t kDescribeIntervalNs = 1'000'000'000;

SourceSet WithoutDevices(const Core& core, SourceSet sources) {
  for (size_t index = 0; index < kSourceCount; ++index) {
    if (core.sources[index] != nullptr && core.sources[index]->AsDevice() != nullptr)
      sources &= static_cast<SourceSet>(~Bit(static_cast<SourceId>(index)));
  }
  return sources;
}

}  // namespace

absl::StatusOr<std::shared_ptr<FlightRecorder>> FlightRecorder::Start(Core& core, RingOptions options,
                                                                      std::chrono::nanoseconds source_wait) {
  const absl::StatusOr<SourceSet> chosen = core.ChooseSources(options.sources);
  if (!chosen.ok()) return chosen.status();
  const bool is_named = !options.sources.empty() || !core.settings.sources.empty();
  if (options.step_scope.empty()) options.step_scope = core.settings.step_scope;
  options.record_shapes |= core.settings.shapes;
  options.light |= core.settings.light;
  std::shared_ptr<FlightRecorder> flight(
      new FlightRecorder(core, std::move(options), is_named ? *chosen : WithoutDevices(core, *chosen)));
  flight->lease_->WaitForFirstTry(source_wait);
  const auto disown = [&core](SourceId source, std::span<char> buffer) {
    return core.sources[static_cast<size_t>(source)]->AsDevice()->Disown(buffer);
  };
  absl::StatusOr<std::unique_ptr<Ring>> ring =
      Ring::Open(core.recorder, flight->sources_, flight->options_.bytes, disown);
  if (!ring.ok()) return ring.status();
  flight->ring_ = *std::move(ring);
  core.BeginCapture(flight->sources_);
  flight->thread_ = core.host.Run("fleetprof-ring", [self = flight.get()] { self->Live(); });
  if (!flight->thread_.valid()) return absl::ResourceExhaustedError("the process cannot start another thread");
  return flight;
}

FlightRecorder::FlightRecorder(Core& core, RingOptions options, SourceSet sources)
    : core_(core),
      options_(std::move(options)),
      sources_(sources),
      lease_(core.runner.Acquire(sources, {.record_shapes = options_.record_shapes, .device_calls = !options_.light})),
      bytes_(options_.bytes) {}

FlightRecorder::~FlightRecorder() {
  if (ring_ == nullptr) return;
  is_ending_.store(true);
  ring_->Wake();
  if (thread_.valid()) thread_.wait();
  core_.EndCapture(sources_);
}

void FlightRecorder::Live() {
  while (!is_ending_.load() && !ring_->has_events()) ring_->Wait(std::nullopt);
  if (is_ending_.load()) return;
  Settle();
  std::string description;
  for (int64_t described_ns = 0; !is_ending_.load(); ring_->Wait(kTendInterval)) {
    const Ring::Marks marks = ring_->Tend();
    if (file_ == nullptr) continue;
    const Anchor now = core_.recorder.clock().Read();
    if (description.empty() || now.monotonic_ns - described_ns > kDescribeIntervalNs) {
      description = Describe();
      described_ns = now.monotonic_ns;
    }
    file_->Update(now, marks.overwritten, marks.lost, description);
  }
}

void FlightRecorder::Settle() {
  const std::string folder = core_.host.RuntimeFolder();
  if (!folder.empty()) RemoveOldRings(folder, core_.settings.keep);
  // Once its pages are touched the kernel counts them, and the promise can go.
  const absl::StatusOr<MemoryLedger::Promise> promise =
      core_.ledger.Reserve(options_.bytes, MemoryLedger::Fit::kShrink);
  const std::lock_guard lock(mutex_);
  bytes_ = (promise.ok() ? promise->bytes() : local::kMinBufferBytes) / chunk::kBytes * chunk::kBytes;
  if (bytes_ + chunk::kBytes <= options_.bytes)
    notes_.push_back(
        absl::StrCat("The ring was reduced to ", local::FormatSize(bytes_), " to fit the process's memory limit."));

  absl::StatusOr<std::unique_ptr<RingFile>> file = absl::NotFoundError("the process has no runtime folder");
  if (!folder.empty() && wants_file_) file = RingFile::Create(folder, core_.host.Key(), bytes_);
  if (file.ok()) {
    (*file)->Begin(ring_->opened(), sources_, options_.step_scope);
    (*file)->Update(core_.recorder.clock().Read(), 0, 0, Describe());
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

std::string FlightRecorder::Describe() const {
  trace::CaptureReport report{.identity = core_.Identity(), .owner = "the flight recorder", .buffer_bytes = bytes_};
  for (size_t index = 0; index < kSourceCount; ++index) {
    const auto id = static_cast<SourceId>(index);
    if ((sources_ & Bit(id)) == 0) continue;
    const absl::Status status = lease_->Outcome(id).status;
    const trace::SourceState failure =
        absl::IsUnavailable(status) ? trace::SourceState::kUnavailable : trace::SourceState::kFailed;
    report.sources.push_back({core_.SourceName(index), status.ok() ? trace::SourceState::kRecorded : failure,
                              std::string(status.message().substr(0, 200))});
  }
  if (std::string text = trace::ToJsonText(report); text.size() <= RingHeader::State().report.size()) return text;
  report.identity.labels = {{"fleetprof_labels_dropped", "true"}};
  return trace::ToJsonText(report);
}

RingStatus FlightRecorder::Status() {
  RingStatus status{.complete_since_unix_ns = ring_->CompleteSince()};
  for (size_t index = 0; index < kSourceCount; ++index) {
    if ((sources_ & Bit(static_cast<SourceId>(index))) != 0) status.sources.push_back(core_.SourceName(index));
  }
  const std::lock_guard lock(mutex_);
  status.bytes = bytes_;
  status.notes = notes_;
  return status;
}

void FlightRecorder::RemoveFile() {
  const std::lock_guard lock(mutex_);
  wants_file_ = false;
  if (file_ != nullptr) unlink(file_->path().c_str());
}

}  // namespace fleetprof::agent
