// The Controller's part that sets up the flight recorder, and keeps its triggers' snapshots.

#include <thread>

#include "absl/strings/str_cat.h"
#include "agent/session/controller.h"
#include "agent/session/predecessors.h"

namespace fleetprof::agent {
namespace {

// Three snapshots and a ring of their size fit the budget.
constexpr uint32_t kSnapshotShare = 4;

absl::Status Check(const RingOptions& ring, uint64_t most) {
  if (ring.bytes != 0 && (ring.bytes < local::kMinBufferBytes || ring.bytes > most)) {
    return absl::InvalidArgumentError(absl::StrCat("a ring must be between ", local::FormatSize(local::kMinBufferBytes),
                                                   " and ", local::FormatSize(most),
                                                   ", which is the agent's FLEETPROF_MAX_BUFFER"));
  }
  if (ring.step_scope.size() <= kMaxNameBytes) return absl::OkStatus();
  return absl::InvalidArgumentError(absl::StrCat("a step scope's name may have ", kMaxNameBytes, " bytes"));
}

absl::StatusOr<local::TriggerSettings> Changed(local::TriggerSettings settings, const Configuration& change) {
  settings = {change.rules.value_or(settings.rules), change.before_ns.value_or(settings.before),
              change.after_ns.value_or(settings.after), change.interval_ns.value_or(settings.interval)};
  if (settings.rules.size() > local::kMaxTriggerRules)
    return absl::InvalidArgumentError(absl::StrCat("there may be ", local::kMaxTriggerRules, " rules"));
  for (std::string& text : settings.rules) {
    const local::Parsed<local::TriggerRule> rule = local::ParseTriggerRule(text);
    if (!rule) return absl::InvalidArgumentError(rule.error);
    text = rule.value.text;
  }
  for (const int64_t time : {settings.before, settings.after, settings.interval}) {
    if (time < 0 || time > local::kLongestTriggerTime)
      return absl::InvalidArgumentError("a trigger's times must be from zero to a day");
  }
  return settings;
}

}  // namespace

std::shared_ptr<FlightRecorder> Controller::flight_recorder() const {
  const Lock lock(mutex_);
  return flight_;
}

absl::Status Controller::Configure(const Configuration& change) {
  const Lock starting(start_mutex_);
  const local::TriggerSettings had = triggers_.Status().settings;
  const absl::StatusOr<local::TriggerSettings> settings = Changed(had, change);
  if (!settings.ok()) return settings.status();
  const double limit = change.overhead_limit.value_or(overhead_limit_.load());
  if (!(limit >= 0) || limit > 1) return absl::InvalidArgumentError("the overhead limit is a share from 0 to 1");
  if (change.ring) {
    absl::Status status = Check(*change.ring, core_.settings.limits.max_buffer);
    if (status.ok()) status = ReplaceRing(*change.ring, kLongestSourceWait);
    if (!status.ok()) return status;
  }
  overhead_limit_.store(limit);
  triggers_.Set(*settings);
  if (const std::shared_ptr<FlightRecorder> flight = flight_recorder()) {
    flight->shedder().SetLimit(limit);
    if (settings->rules != had.rules) flight->ReadRules();
  }
  return absl::OkStatus();
}

absl::Status Controller::SetFlightRecorder(const RingOptions& options, std::chrono::nanoseconds source_wait) {
  const Lock starting(start_mutex_);
  return ReplaceRing(options, source_wait);
}

absl::Status Controller::ReplaceRing(const RingOptions& options, std::chrono::nanoseconds source_wait) {
  // Before the old ring is discarded, so that a mistake loses nothing.
  if (const absl::StatusOr<SourceSet> sources = core_.ChooseSources(options.sources); !sources.ok())
    return sources.status();
  Lock lock(mutex_);
  if (flight_ != nullptr && options == ring_options_) return absl::OkStatus();
  for (const std::shared_ptr<Session>& session : sessions_) {
    if (session->kind == Kind::kCut && session->info.state != SessionState::kStopped)
      return absl::FailedPreconditionError(
          absl::StrCat("a session of ", session->info.owner, " is reading the flight recorder"));
  }
  // A snapshot takes what there is by now.
  for (const std::shared_ptr<Session>& session : sessions_) session->stop_wanted |= session->kind == Kind::kSnapshot;
  changed_.notify_all();
  std::shared_ptr<FlightRecorder> old = std::move(flight_);
  lock.unlock();
  // Those, or a status, may have it for a moment.
  while (old.use_count() > 1) std::this_thread::sleep_for(std::chrono::milliseconds(1));
  old.reset();
  if (options.bytes == 0) return absl::OkStatus();
  absl::StatusOr<std::shared_ptr<FlightRecorder>> flight =
      FlightRecorder::Start(core_, triggers_, options, overhead_limit_.load(), source_wait);
  if (!flight.ok()) return flight.status();
  ring_options_ = options;
  lock.lock();
  flight_ = *std::move(flight);
  return absl::OkStatus();
}

bool Controller::KeepSnapshot(const trace::Trigger& trigger) {
  const absl::Status status = Start({.id = trigger.id,
                                     .owner = "a trigger",
                                     .duration_ns = trigger.until_unix_ns - trigger.from_unix_ns,
                                     .start_unix_ns = trigger.from_unix_ns,
                                     .force = true,
                                     .from_ring = true,
                                     .in_process = true,
                                     .default_buffer_divisor = kSnapshotShare},
                                    Kind::kSnapshot)
                                  .status();
  if (!status.ok()) {
    const Lock lock(mutex_);
    AddFate(trigger.id, {"could not be kept: ", status.message()});
  }
  // It may be over by the end of the window.
  if (const std::shared_ptr<FlightRecorder> flight = flight_recorder();
      flight && trigger.kind == trace::TriggerKind::kHang)
    flight->lease().Sample();
  return status.ok();
}

// Calls that overlap share one copy, which counts as any trace does that is being downloaded.
absl::StatusOr<std::shared_ptr<const Trace>> Controller::PredecessorsTrace(std::string_view id) {
  const Lock loading(loading_mutex_);
  Lock lock(mutex_);
  for (const std::weak_ptr<const Trace>& known : traces_) {
    if (std::shared_ptr<const Trace> trace = known.lock(); trace && trace->report().session_id == id) return trace;
  }
  if (absl::Status status = CheckBudget({.buffer_bytes = local::kMinBufferBytes}); !status.ok()) return status;
  lock.unlock();
  absl::StatusOr<std::shared_ptr<const Trace>> trace = LoadPredecessor(core_, id);
  lock.lock();
  std::erase_if(traces_, [](const std::weak_ptr<const Trace>& old) { return old.expired(); });
  if (trace.ok()) traces_.emplace_back(*trace);
  return trace;
}

TriggerNews Controller::Watch(std::optional<uint64_t> cursor, int64_t wait_ns) {
  TriggerNews news = triggers_.Await(cursor, wait_ns);
  if (cursor) return news;
  const std::vector<trace::Trigger> crashes = ListPredecessors(core_);
  news.triggers.insert(news.triggers.begin(), crashes.begin(), crashes.end());
  return news;
}

}  // namespace fleetprof::agent
