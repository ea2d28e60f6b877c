#include "agent/session/controller.h"

#include <unistd.h>

#include <algorithm>
#include <array>
#include <chrono>
#include <functional>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "absl/time/time.h"
#include "agent/out_of_memory/status.h"
#include "agent/session/predecessors.h"

namespace fleetprof::agent {
namespace {

using std::chrono::nanoseconds;
using SteadyClock = std::chrono::steady_clock;

constexpr std::chrono::milliseconds kStepPollInterval(2);
constexpr int64_t kForeverNs = int64_t{100} * 365 * 86400 * 1'000'000'000;
constexpr size_t kMaxTextBytes = 256;
constexpr size_t kMaxMemoBytes = 2048;
constexpr size_t kFatesKept = 32;
constexpr std::array<size_t, 3> kMostOfEachKind = {1, 4, 3};

// Made ahead, for when there is no memory. Clients know it by its last words.
const absl::NoDestructor<absl::Status> kTraceIsLost(
    absl::ResourceExhaustedError(absl::StrCat(kOutOfMemory, ", and the trace is lost")));

std::string Spell(int64_t ns) { return absl::FormatDuration(absl::Nanoseconds(ns)); }

absl::Status StillRunning() { return absl::FailedPreconditionError("the session is still running. Stop it first"); }

// How long a session may wait to begin. A fleet needs some time to get ready, however short its sessions must be.
int64_t LongestWait(int64_t time_limit) { return std::max(time_limit, int64_t{60} * 1'000'000'000); }

absl::Status CheckSchedule(int64_t start_unix_ns, std::string_view memo, int64_t time_limit) {
  if (memo.size() > kMaxMemoBytes) {
    return absl::InvalidArgumentError(absl::StrCat("a session's memo may have ", kMaxMemoBytes, " bytes"));
  }
  if (start_unix_ns > UnixNanos() + LongestWait(time_limit)) {
    return absl::InvalidArgumentError(
        absl::StrCat("the start time is more than ", Spell(LongestWait(time_limit)), " ahead of the agent's clock"));
  }
  return absl::OkStatus();
}

absl::Status Check(const SessionOptions& options, int64_t time_limit) {
  if (options.id.size() > kMaxTextBytes || options.owner.size() > kMaxTextBytes) {
    return absl::InvalidArgumentError(absl::StrCat("a session's id and owner may have ", kMaxTextBytes, " bytes each"));
  }
  if (options.step_scope.size() > kMaxNameBytes) {
    return absl::InvalidArgumentError(absl::StrCat("a step scope's name may have ", kMaxNameBytes, " bytes"));
  }
  if (options.duration_ns < 0) return absl::InvalidArgumentError("the duration is negative");
  if (options.duration_ns > time_limit) {
    return absl::InvalidArgumentError(absl::StrCat("a duration of ", Spell(options.duration_ns),
                                                   " is past the agent's time limit of ", Spell(time_limit),
                                                   ". Start the process with a larger FLEETPROF_TIME_LIMIT"));
  }
  if (options.from_ring && (options.duration_ns == 0 || options.steps != 0 || !options.sources.empty()))
    return absl::InvalidArgumentError(
        "a window from the flight recorder needs a duration, and takes no steps or sources");
  if (options.hold_ns < 0) return absl::InvalidArgumentError("the time to hold the session is negative");
  return CheckSchedule(options.start_unix_ns, options.memo, time_limit);
}

}  // namespace

std::string NewSessionId() { return absl::StrCat(absl::Hex(UnixNanos()), "-", getpid()); }

// Only the flight recorder knows the past.
int64_t Controller::Session::StartFor(int64_t asked_unix_ns) const {
  if (kind == Kind::kRecording) return std::max(asked_unix_ns, UnixNanos());
  return asked_unix_ns > 0 ? asked_unix_ns : UnixNanos() - length_ns;
}

Controller::Controller(Core& core)
    : core_(core),
      overhead_limit_(core.settings.overhead_limit),
      triggers_(core, [this](const trace::Trigger& trigger) { return KeepSnapshot(trigger); }) {}

Controller::~Controller() {
  const auto discard_all = [&] {
    for (Lock lock(mutex_); !sessions_.empty(); lock.lock()) {
      const std::string id = sessions_.back()->info.id;
      lock.unlock();
      Stop(id).IgnoreError();
      Release(id).IgnoreError();
    }
  };
  discard_all();
  SetFlightRecorder({}, {}).IgnoreError();
  triggers_.Finish();
  discard_all();
  for (const std::future<void>& thread : threads_) thread.wait();
}

AgentStatus Controller::Status() {
  AgentStatus status{
      .identity = core_.Identity(), .triggers = triggers_.Status(), .overhead_limit = overhead_limit_.load()};
  const SourceSet defaults = core_.ChooseSources({}).value_or(0);
  for (size_t source = 0; source < kSourceCount; ++source) {
    std::string name = core_.SourceName(source);
    if (name.empty()) continue;
    const Availability found =
        core_.sources[source] != nullptr ? core_.sources[source]->Probe() : Availability{true, ""};
    status.sources.push_back(
        {std::move(name), found.available, found.detail, (defaults & Bit(static_cast<SourceId>(source))) != 0});
  }
  if (const std::shared_ptr<FlightRecorder> flight = flight_recorder()) status.ring = flight->Status();
  const Lock lock(mutex_);
  if (const std::shared_ptr<Session> current = Current()) status.session = current->info;
  return status;
}

std::shared_ptr<Controller::Session> Controller::Current() const {
  std::shared_ptr<Session> newest_cut;
  for (const std::shared_ptr<Session>& session : sessions_) {
    if (session->kind == Kind::kRecording) return session;
    if (session->kind == Kind::kCut) newest_cut = session;
  }
  return newest_cut;
}

absl::StatusOr<std::shared_ptr<Controller::Session>> Controller::InTheWayOf(Kind kind, bool force) const {
  size_t count = 0;
  std::shared_ptr<Session> oldest;  // Of those that have stopped, if any has.
  for (const std::shared_ptr<Session>& session : sessions_) {
    if (session->kind != kind) continue;
    ++count;
    if (oldest == nullptr || (!oldest->is_stopped() && session->is_stopped())) oldest = session;
  }
  if (count < kMostOfEachKind[static_cast<size_t>(kind)]) return nullptr;
  const SessionInfo& other = oldest->info;
  const int64_t left_s = std::max<int64_t>((other.deadline_unix_ns - UnixNanos()) / 1'000'000'000 + 1, 1);
  const std::string left = other.deadline_unix_ns != 0 ? absl::FormatDuration(absl::Seconds(left_s)) : "";
  if (other.state != SessionState::kStopped) {
    return absl::AlreadyExistsError(absl::StrCat("a session of ", other.owner, " is running (", other.id, ")",
                                                 left.empty() ? "" : ", and ends within ", left));
  }
  if (force || !oldest->failure.ok()) return oldest;
  return absl::FailedPreconditionError(absl::StrCat("the trace of a session of ", other.owner, " (", other.id,
                                                    ") has not been collected",
                                                    left.empty() ? "" : ", and is kept for another ", left));
}

// Otherwise a client could hold any amount of memory, by stalling one download after another.
absl::Status Controller::CheckBudget(const SessionOptions& options) const {
  uint64_t held = 0;
  for (const std::weak_ptr<const Trace>& known : traces_) {
    const std::shared_ptr<const Trace> trace = known.lock();
    const bool has_session = std::ranges::find(sessions_, trace, &Session::trace) != sessions_.end();
    if (trace.use_count() > (has_session ? 2 : 1)) held += trace->report().used_bytes;
  }
  const uint64_t limit = core_.settings.limits.max_buffer;
  if (options.in_process || held + options.buffer_bytes <= limit) return absl::OkStatus();
  return absl::ResourceExhaustedError(absl::StrCat("downloads of earlier traces still hold ", local::FormatSize(held),
                                                   " of the agent's limit of ", local::FormatSize(limit),
                                                   ". Wait for them, or ask for a smaller buffer"));
}

absl::StatusOr<SessionInfo> Controller::Start(SessionOptions options) {
  if (IsPredecessorsId(options.id)) return absl::InvalidArgumentError("ids that begin with crash- are the agent's own");
  const Kind kind = options.from_ring ? Kind::kCut : Kind::kRecording;
  return Start(std::move(options), kind);
}

absl::StatusOr<SessionInfo> Controller::Start(SessionOptions options, Kind kind) {
  // With steps the duration only bounds the wait for them, which the time limit does as well.
  if (options.steps != 0 && options.duration_ns > core_.settings.time_limit) options.duration_ns = 0;
  if (absl::Status status = Check(options, core_.settings.time_limit); !status.ok()) return status;
  if (options.id.empty()) options.id = NewSessionId();
  if (options.owner.empty()) options.owner = "an unnamed client";
  options.hold_ns = std::min(options.hold_ns, LongestWait(core_.settings.time_limit));
  if (options.hold_ns != 0) options.start_unix_ns = 0;

  Lock starting(start_mutex_);
  Lock lock(mutex_);
  if (const absl::StatusOr<std::shared_ptr<Session>> known = Find(options.id); known.ok()) {
    starting.unlock();
    return AwaitStart(*known, lock);
  }
  const absl::StatusOr<std::shared_ptr<Session>> in_the_way = InTheWayOf(kind, options.force);
  if (!in_the_way.ok()) return in_the_way.status();
  lock.unlock();
  // Before anything is discarded, so that a forced start with a bad option loses nothing.
  absl::StatusOr<std::unique_ptr<Capture>> prepared =
      Capture::Prepare(core_, options, options.from_ring ? flight_recorder() : nullptr);
  if (!prepared.ok()) return prepared.status();

  const int64_t now = UnixNanos();
  const auto session = std::make_shared<Session>(Session{
      .info = {.id = options.id, .owner = options.owner, .memo = options.memo},
      .kind = kind,
      .begins_later = options.start_unix_ns > now,
      .keep_ns =
          options.in_process ? 0 : std::min(options.keep_ns != 0 ? options.keep_ns : kForeverNs, core_.settings.keep)});
  session->length_ns = options.duration_ns != 0 ? options.duration_ns : core_.settings.time_limit;
  session->info.start_unix_ns = session->StartFor(options.start_unix_ns);
  if (!options.in_process) {
    session->info.deadline_unix_ns = session->info.start_unix_ns + options.hold_ns + session->length_ns;
  }
  lock.lock();
  if (absl::Status status = CheckBudget((*prepared)->options()); !status.ok()) return status;
  // Nothing may fail once the thread runs, or there would be a session that nobody can stop.
  threads_.reserve(threads_.size() + 1);
  sessions_.reserve(sessions_.size() + 1);
  const std::string fate =
      kind == Kind::kSnapshot
          ? "was discarded for a newer trigger's snapshot"
          : absl::StrCat("was discarded when ", options.owner, options.force ? " forced a start" : " started another");
  std::future<void> thread =
      core_.host.Run("fleetprof-sess", [this, session, capture = std::shared_ptr(*std::move(prepared))]() mutable {
        Live(session, std::move(capture));
      });
  if (!thread.valid()) return absl::ResourceExhaustedError("the process cannot start another thread");
  std::erase_if(threads_, std::not_fn(IsBusy));
  threads_.push_back(std::move(thread));
  if (*in_the_way != nullptr) Forget(**in_the_way, {fate});
  sessions_.push_back(session);
  if (kind == Kind::kRecording) core_.SetSessionRunning(true);
  starting.unlock();
  return AwaitStart(session, lock);
}

absl::StatusOr<SessionInfo> Controller::AwaitStart(const std::shared_ptr<Session>& session, Lock& lock) {
  changed_.wait(lock, [&] { return session->begins_later || session->info.state != SessionState::kStarting; });
  if (!session->failure.ok()) return session->failure;
  return session->info;
}

absl::StatusOr<SessionInfo> Controller::Schedule(std::string_view id, int64_t start_unix_ns, std::string memo) {
  if (absl::Status status = CheckSchedule(start_unix_ns, memo, core_.settings.time_limit); !status.ok()) return status;
  const Lock lock(mutex_);
  const absl::StatusOr<std::shared_ptr<Session>> found = Find(id);
  if (!found.ok()) return found.status();
  Session& session = **found;
  SessionInfo& info = session.info;
  if (info.state != SessionState::kHeld) return info;
  info.state = SessionState::kStarting;
  info.start_unix_ns = session.StartFor(start_unix_ns);
  info.deadline_unix_ns = info.start_unix_ns + session.length_ns;
  info.memo = std::move(memo);
  session.begins_later = true;
  changed_.notify_all();
  return info;
}

void Controller::Live(const std::shared_ptr<Session>& session, std::shared_ptr<Capture> capture) {
  const absl::Status begun = OrOutOfMemory([&] { return Begin(*session, *capture); });
  const auto record = [&] {
    session->kind == Kind::kRecording ? RecordUntilStop(*session, *capture) : CutFromRing(*session, *capture);
  };
  const bool has_trace = begun.ok() && Survives(record);
  capture.reset();
  if (!has_trace) {
    const Lock lock(mutex_);
    session->failure = begun.ok() ? *kTraceIsLost : begun;
    MarkStopped(*session);
    // One that had begun stays for whoever comes for its trace.
    if (!begun.ok()) Forget(*session, {"could not start: ", begun.message()});
  }
  Keep(session);
}

absl::Status Controller::Begin(Session& session, Capture& capture) {
  const SessionOptions& options = capture.options();
  Lock lock(mutex_);  // Start holds it until the session is listed.
  if (!session.begins_later) {
    lock.unlock();
    capture.WaitForSources(kLongestSourceWait);
    lock.lock();
  }
  if (options.hold_ns != 0) {
    if (absl::Status scheduled = Hold(session, options.hold_ns, lock); !scheduled.ok()) return scheduled;
  }
  if (session.begins_later) {
    changed_.wait_for(lock, nanoseconds(session.info.start_unix_ns - UnixNanos()), [&] { return session.stop_wanted; });
  }
  lock.unlock();
  if (options.from_ring) return absl::OkStatus();
  core_.recorder.steps().Arm(options.steps, options.step_scope, core_.recorder.clock().Ticks());
  absl::Status opened = capture.Open();
  if (const std::shared_ptr<FlightRecorder> flight = flight_recorder()) flight->NoteOtherWindow();
  return opened;
}

absl::Status Controller::Hold(Session& session, int64_t hold_ns, Lock& lock) {
  session.info.state = SessionState::kHeld;
  changed_.notify_all();
  const auto is_held = [&] { return session.info.state == SessionState::kHeld; };
  changed_.wait_for(lock, nanoseconds(hold_ns), [&] { return !is_held() || session.stop_wanted; });
  if (!is_held()) return absl::OkStatus();
  session.info.state = SessionState::kStarting;  // A Schedule that comes now is too late.
  if (session.stop_wanted) return absl::AbortedError("it was stopped before it began");
  return absl::AbortedError(absl::StrCat("nobody told it when to begin within ", Spell(hold_ns)));
}

void Controller::RecordUntilStop(Session& session, Capture& capture) {
  const SessionOptions& options = capture.options();
  const int64_t limit_ns = options.duration_ns != 0 ? options.duration_ns
                           : options.in_process     ? kForeverNs
                                                    : core_.settings.time_limit;
  const SteadyClock::time_point end = SteadyClock::now() + nanoseconds(limit_ns);
  Lock lock(mutex_);
  session.info.state = SessionState::kRecording;
  session.info.start_unix_ns = capture.window().opened().unix_ns;
  session.info.deadline_unix_ns = limit_ns != kForeverNs ? session.info.start_unix_ns + limit_ns : 0;
  changed_.notify_all();

  // Steps are polled, so that the application's thread has nobody to wake. The trace is cut where the last one ended.
  std::optional<uint64_t> steps_done;
  while (!(steps_done = core_.recorder.steps().Reached()) && !session.stop_wanted && SteadyClock::now() < end) {
    changed_.wait_until(lock, options.steps != 0 ? std::min(end, SteadyClock::now() + kStepPollInterval) : end);
  }
  const char* const by_time = options.duration_ns != 0 ? "duration" : "time_limit";
  const char* const reason = steps_done ? "steps" : session.stop_wanted ? "request" : by_time;
  lock.unlock();
  Finish(session, capture.Close(reason, steps_done));
}

void Controller::CutFromRing(Session& session, Capture& capture) {
  Lock lock(mutex_);
  session.info.state = SessionState::kRecording;
  const int64_t from = session.info.start_unix_ns;
  const int64_t until = session.info.deadline_unix_ns = from + session.length_ns;
  changed_.notify_all();
  changed_.wait_for(lock, nanoseconds(until - UnixNanos()), [&] { return session.stop_wanted; });
  lock.unlock();
  Finish(session, capture.Cut(from, until));
}

void Controller::Finish(Session& session, std::shared_ptr<const Trace> trace) {
  const Lock lock(mutex_);
  session.report = trace->report();
  std::erase_if(traces_, [](const std::weak_ptr<const Trace>& old) { return old.expired(); });
  traces_.emplace_back(trace);
  session.trace = std::move(trace);
  MarkStopped(session);
}

void Controller::MarkStopped(Session& session) {
  if (session.kind == Kind::kRecording) core_.SetSessionRunning(false);
  session.info.state = SessionState::kStopped;
  session.info.deadline_unix_ns = session.keep_ns != 0 ? UnixNanos() + session.keep_ns : 0;
  changed_.notify_all();
}

void Controller::Keep(const std::shared_ptr<Session>& session) {
  std::shared_ptr<const Trace> expired;
  Lock lock(mutex_);
  const nanoseconds keep(session->keep_ns != 0 ? session->keep_ns : kForeverNs);
  if (!changed_.wait_for(lock, keep, [&] { return session->is_gone; })) {
    std::string time = "its time";
    Survives([&] { time = Spell(session->keep_ns); });
    expired = Forget(*session, {"expired: nobody collected its trace within ", time});
  }
}

// Returns the trace, so that the caller can free its pages without the lock.
std::shared_ptr<const Trace> Controller::Forget(Session& session, Words fate, bool was_collected) {
  if (std::exchange(session.is_gone, true)) return nullptr;
  if (session.kind == Kind::kSnapshot) triggers_.Forget(session.info.id, was_collected);
  AddFate(session.info.id, fate);
  std::erase_if(sessions_, [&](const std::shared_ptr<Session>& listed) { return listed.get() == &session; });
  changed_.notify_all();
  return std::move(session.trace);
}

// Without memory, whoever asks for the session hears only that there is none.
void Controller::AddFate(const std::string& id, Words fate) {
  Survives([&] { fates_.emplace_front(id, absl::StrJoin(fate, "")); });
  if (fates_.size() > kFatesKept) fates_.pop_back();
}

absl::StatusOr<std::shared_ptr<Controller::Session>> Controller::Find(std::string_view id) const {
  if (std::shared_ptr<Session> current = id.empty() ? Current() : nullptr) return current;
  for (const std::shared_ptr<Session>& session : sessions_) {
    if (session->info.id == id) return session;
  }
  for (const auto& [past_id, fate] : fates_) {
    if (id == past_id) return absl::NotFoundError(absl::StrCat("session ", id, " ", fate));
    if (id.empty()) return absl::NotFoundError(absl::StrCat("there is no session. The last one ", fate));
  }
  if (id.empty()) return absl::NotFoundError("there is no session");
  return absl::NotFoundError(
      absl::StrCat("there is no session ", id.substr(0, kMaxTextBytes), ". The process may have restarted"));
}

absl::StatusOr<SessionInfo> Controller::WaitForStop(std::string_view id, int64_t wait_ns) {
  if (IsPredecessorsId(id)) return SessionInfo{.id = std::string(id), .state = SessionState::kStopped};
  Lock lock(mutex_);
  const absl::StatusOr<std::shared_ptr<Session>> session = Find(id);
  if (!session.ok()) return session.status();
  const SessionInfo& info = (*session)->info;
  changed_.wait_for(lock, nanoseconds(std::clamp<int64_t>(wait_ns, 0, kForeverNs)),
                    [&] { return info.state == SessionState::kStopped; });
  return info;
}

absl::StatusOr<trace::CaptureReport> Controller::Stop(std::string_view id) {
  if (IsPredecessorsId(id)) {
    const absl::StatusOr<std::shared_ptr<const Trace>> trace = PredecessorsTrace(id);
    return trace.ok() ? absl::StatusOr<trace::CaptureReport>((*trace)->report()) : trace.status();
  }
  Lock lock(mutex_);
  const absl::StatusOr<std::shared_ptr<Session>> found = Find(id);
  if (!found.ok()) return found.status();
  Session& session = **found;
  session.stop_wanted = true;
  changed_.notify_all();
  changed_.wait(lock, [&] { return session.info.state == SessionState::kStopped; });
  if (!session.failure.ok()) return session.failure;
  return session.report;
}

absl::StatusOr<std::shared_ptr<const Trace>> Controller::StoppedTrace(std::string_view id) {
  if (IsPredecessorsId(id)) return PredecessorsTrace(id);
  const Lock lock(mutex_);
  const absl::StatusOr<std::shared_ptr<Session>> session = Find(id);
  if (!session.ok()) return session.status();
  if (!(*session)->is_stopped()) return StillRunning();
  if (!(*session)->failure.ok()) return (*session)->failure;
  return (*session)->trace;
}

absl::StatusOr<std::shared_ptr<const ExportPlan>> Controller::Collect(std::string_view id,
                                                                      const ExportOptions& options) {
  const absl::StatusOr<std::shared_ptr<const Trace>> trace = StoppedTrace(id);
  if (!trace.ok()) return trace.status();
  return (*trace)->Plan(options);
}

absl::StatusOr<trace::Digest> Controller::Summarize(std::string_view id) {
  const absl::StatusOr<std::shared_ptr<const Trace>> trace = StoppedTrace(id);
  if (!trace.ok()) return trace.status();
  return (*trace)->Summarize();
}

absl::Status Controller::Release(std::string_view id) {
  if (IsPredecessorsId(id)) RemovePredecessor(core_, id);
  std::shared_ptr<const Trace> released;
  const Lock lock(mutex_);
  const absl::StatusOr<std::shared_ptr<Session>> session = Find(id);
  if (!session.ok()) return absl::OkStatus();
  if (!(*session)->is_stopped()) return StillRunning();
  const absl::Status& failure = (*session)->failure;
  released =
      Forget(**session, {failure.ok() ? "was collected and released" : "failed: ", failure.message()}, failure.ok());
  return absl::OkStatus();
}

}  // namespace fleetprof::agent
