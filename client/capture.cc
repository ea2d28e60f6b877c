#include "client/capture.h"

#include <algorithm>
#include <map>
#include <utility>

#include "absl/strings/str_cat.h"
#include "client/async/round.h"
#include "client/crew.h"
#include "client/saver.h"
#include "client/xprof_client.h"
#include "client/xspace_times.h"
#include "trace/model/wording.h"

namespace fleetprof::client {
namespace {

// Up to this many processes each keep a call open through the window, so that an exit is reported at once.
constexpr size_t kMostWatched = 64;

// The time from agreeing on the instant to the instant: this much, and more for a fleet that is large or far away.
constexpr absl::Duration kLeastLead = absl::Milliseconds(20);
constexpr absl::Duration kMostLeadForEach = absl::Milliseconds(10);

// What getting ready may take, beyond the patience.
constexpr absl::Duration kTimeToPrepare = absl::Seconds(3);
constexpr absl::Duration kTimeToPrepareEach = absl::Milliseconds(3);

constexpr absl::Duration kLeastLateness = absl::Milliseconds(250);
constexpr absl::Duration kTimeToDiscard = absl::Seconds(3);

std::string Spell(absl::Duration time) { return trace::FormatDuration(absl::ToDoubleNanoseconds(time)); }

// Ends the recording of one target's processes: when the caller asks, or some time after the first has its steps.
struct Finish {
  explicit Finish(const std::stop_token& finish_now) : forward(finish_now, signal) {}

  std::stop_source signal;
  Forward forward;
  bool counting_down = false;
};

// The report says how many steps are missing. Only the client knows what to do about it.
void AdviseOnSteps(Result& result, const CaptureOptions& options) {
  const trace::CaptureReport& report = *result.report;
  if (report.steps.count >= options.session.steps || options.finish_now.stop_requested()) return;
  std::string_view advice = "To wait longer for steps, raise --timeout.";
  if (report.stop_reason == "time_limit") advice = "To wait longer for steps, raise the program's --time-limit.";
  if (report.stop_reason == "request") advice = "To wait for its steps, capture this process alone.";
  if (report.steps.count == 0) advice = "Mark steps in the program, name one with --step-scope, or use --duration.";
  result.warnings.emplace_back(advice);
}

class FleetCapture {
 public:
  FleetCapture(const std::vector<Process>& processes, const CaptureOptions& options, const trace::RunFolder& run)
      : options_(options),
        run_(run),
        crew_(processes, options.save),
        loop_(crew_.loop()),
        saver_(crew_, options.save, run),
        ready_(loop_, options.save.pace.patience),
        time_to_prepare_(options.save.pace.patience + kTimeToPrepare +
                         kTimeToPrepareEach * static_cast<int64_t>(processes.size())) {
    saver_.set_shard(options.shard.Name());
  }

  std::vector<Result> Run() && {
    loop_.Spawn(Lead());
    loop_.Run();
    saver_.RecordFailures();
    NoteEmptyShard();
    return std::move(crew_).Finish();
  }

 private:
  Task<> Lead() {
    if (options_.timekeeper) unfollowed_ = co_await crew_.clock().Follow(*options_.timekeeper);
    if (options_.start_at) {
      memo_.epoch_unix_ns = absl::ToUnixNanos(*options_.start_at - kEpochMargin);
      // Sources are not kept attached, nor do readings grow old, through a long wait.
      co_await loop_.Until(crew_.clock().FromReference(*options_.start_at) - time_to_prepare_, ending_.get_token());
    }
    const absl::Time began = loop_.Now();
    ready_.Expect(crew_.members().size());
    for (Member& member : crew_.members()) loop_.Spawn(Follow(member));
    co_await ready_.AwaitAll();
    crew_.clock().Agree();

    // Telling each the instant takes one call, where getting ready took several.
    const absl::Duration telling = std::clamp((ready_.last_progress() - began) / 3, absl::ZeroDuration(),
                                              kMostLeadForEach * static_cast<int64_t>(recording_));
    const absl::Time soonest = loop_.Now() + kLeastLead + 2 * crew_.clock().slowest_path() + telling;
    const bool is_past = options_.session.from_ring;
    instant_ =
        options_.start_at.value_or(crew_.clock().ToReference(is_past ? began - options_.session.duration : soonest));
    memo_.epoch_unix_ns = absl::ToUnixNanos(instant_ - kEpochMargin);
    saver_.set_epoch(memo_.epoch_unix_ns);
    if (recording_ > 0 && options_.on_recording) options_.on_recording(recording_);
    agreed_.request_stop();
    if (recording_ == 0) too_late_.request_stop();
  }

  Task<> Follow(Member& member) {
    const bool needs_agent = options_.session.steps != 0 || options_.session.from_ring;
    if (member.process.xprof_server && needs_agent) member.error = XprofOnlyCaptures();
    if (member.process.agent) co_await Prepare(member);
    const bool ready = member.error.ok() && !member.left_out;
    if (ready) ++recording_;
    ready_.Arrive(ready);
    if (ready) {
      co_await loop_.Until(agreed_.get_token());
      if (member.process.agent) {
        co_await RecordAgent(member);
      } else {
        co_await RecordXprofServer(member);
      }
      if (--recording_ == 0) too_late_.request_stop();
    }
    co_await saver_.Save(member);
    if (crew_.cancelled() && member.collectable) co_await Discard(member);
    crew_.Announce(member, Stage::kDone);
  }

  Task<> Prepare(Member& member) {
    const Crew::Turn turn = co_await crew_.TakeTurn(member);
    ready_.NoteProgress();
    crew_.Announce(member, Stage::kPreparing);
    const Calls calls(loop_, *member.process.agent, too_late_.get_token());
    const Calls::Beginning held{.hold = 2 * time_to_prepare_, .memo = memo_};
    const std::string id = NewSessionId();
    absl::StatusOr<SessionInfo> session = co_await calls.Start(id, options_.session, held);
    if (session.ok()) {
      member.session = *std::move(session);
      const absl::Status read = co_await crew_.clock().ReadBefore(member.process, too_late_.get_token());
      read.IgnoreError();  // If the process has gone, the next call says so. Else a later reading may do.
      if (!unfollowed_.ok()) {
        member.warnings.push_back(absl::StrCat("This shard goes by its own clock, since that of ",
                                               options_.timekeeper->name, " cannot be read: ", unfollowed_.message()));
      }
      co_return;
    }
    member.error = session.status();
    if (absl::IsCancelled(member.error) && crew_.cancelled()) {
      member.session = {.id = id};  // The request may have arrived.
      member.collectable = true;
    } else if (absl::IsCancelled(member.error)) {
      member.error = absl::DeadlineExceededError(
          "it was still not ready when the others had finished. It may be frozen; if it is only slow, raise "
          "--patience.");
    } else if (options_.shard.count > 1 &&
               (absl::IsAlreadyExists(member.error) || absl::IsFailedPrecondition(member.error))) {
      const absl::StatusOr<AgentStatus> status = co_await calls.GetStatus();
      const Memo theirs = status.ok() && status->session ? status->session->memo : Memo();
      member.left_out =
          theirs.run == memo_.run && theirs.epoch_unix_ns == memo_.epoch_unix_ns && theirs.shard != memo_.shard;
    }
  }

  Task<> Schedule(Member& member) {
    const Crew::Turn turn = co_await crew_.TakeTurn(member);
    Calls::Beginning beginning{.memo = memo_};
    beginning.memo.reference = crew_.clock().reference();
    beginning.memo.clock = crew_.clock().Before(member.process);
    // Without a reading its clock may be anywhere, so it begins when it is told.
    if (beginning.memo.clock && !ending_.stop_requested()) {
      beginning.start_unix_ns = absl::ToUnixNanos(instant_) - beginning.memo.clock->offset_ns;
    }
    const Calls calls = crew_.CallsTo(member);
    absl::StatusOr<SessionInfo> session = co_await calls.Schedule(member.session->id, beginning);
    // The others may have taken so long that the agent gave up.
    if (absl::IsNotFound(session.status())) session = co_await calls.Start(NewSessionId(), options_.session, beginning);
    if (!session.ok()) co_return FailAfterStart(member, session.status());
    member.session = *std::move(session);
  }

  Task<> RecordAgent(Member& member) {
    if (member.session->held) co_await Schedule(member);
    if (!member.error.ok()) co_return;
    crew_.Announce(member, Stage::kRecording);
    const absl::Time begin = crew_.clock().FromReference(instant_);
    const absl::Time end =
        (options_.session.from_ring ? begin : std::max(begin, loop_.Now())) + options_.session.duration;
    Finish& finish = finishes_.try_emplace(member.process.target, ending_.get_token()).first->second;
    const auto left = [&] { return std::max(end - loop_.Now(), absl::Nanoseconds(1)); };
    if (options_.session.steps != 0 || crew_.members().size() <= kMostWatched) {
      const Turns::Turn turn = co_await crew_.TakeTurnAtPort(member);
      co_await crew_.Stop(member, left(), finish.signal.get_token());
    } else {
      co_await loop_.Until(end, finish.signal.get_token());
      const Crew::Turn turn = co_await crew_.TakeTurn(member);
      co_await crew_.Stop(member, left(), finish.signal.get_token());
    }
    if (!member.report) co_return;
    if (member.report->stop_reason == "steps" && !std::exchange(finish.counting_down, true)) {
      loop_.Spawn(CountDown(finish));
    }
    AdviseOnSteps(member, options_);
    WarnIfLate(member);
  }

  Task<> CountDown(Finish& finish) {
    const absl::Duration taken = loop_.Now() - crew_.clock().FromReference(instant_);
    co_await loop_.Until(loop_.Now() + std::max(taken, kLeastWaitForSteps), too_late_.get_token());
    finish.signal.request_stop();
  }

  void WarnIfLate(Member& member) {
    const std::optional<ClockReading> clock = crew_.clock().Before(member.process);
    if (!clock || options_.session.from_ring || (crew_.members().size() == 1 && !options_.start_at)) return;
    const absl::Duration late = absl::FromUnixNanos(member.report->start_unix_ns + clock->offset_ns) - instant_;
    const absl::Duration length = absl::Nanoseconds(member.report->stop_unix_ns - member.report->start_unix_ns);
    if (late > std::max(kLeastLateness, length / 10)) {
      member.warnings.push_back(absl::StrCat("It began ", Spell(late), " after the agreed instant."));
    }
  }

  // The server is not told the instant: one whose clock is behind would hold its profiler, with no way to cancel that.
  Task<> RecordXprofServer(Member& member) {
    co_await loop_.Until(crew_.clock().FromReference(instant_), ending_.get_token());
    crew_.Announce(member, Stage::kRecording);
    const SessionOptions& session = options_.session;
    const bool python_calls = std::ranges::find(session.sources, "python") != session.sources.end();
    if (session.buffer_bytes != 0 || session.record_shapes || session.light || !session.step_scope.empty() ||
        session.sources.size() > (python_calls ? 1 : 0)) {
      member.warnings.emplace_back(
          "XProf's server has no buffer size, shapes or step scope, and no source but python.");
    }
    const absl::Duration to_reference = crew_.clock().ToReference(absl::UnixEpoch()) - absl::UnixEpoch();
    const std::function<void()> profile_and_save = [&] {
      const int64_t sent = absl::ToUnixNanos(loop_.Now() + to_reference);
      absl::StatusOr<XprofTrace> profile = ProfileXprofServer(
          *member.process.xprof_server, {session.duration, python_calls, run_.scratch()}, ending_.get_token());
      member.error = crew_.cancelled() ? absl::CancelledError("cancelled.") : profile.status();
      if (!member.error.ok()) return;
      Align(member, profile->xspace, sent, absl::ToUnixNanos(loop_.Now() + to_reference));
      if (profile->empty)
        member.warnings.emplace_back("The trace is empty: the program ran nothing that XProf records.");
      const absl::Status saved =
          saver_.SaveWhole(member, profile->xspace, profile->empty ? trace::Outcome::kEmpty : trace::Outcome::kSaved);
      if (saved.ok()) return;
      member.error = {saved.code(), absl::StrCat(saved.message(), ". XProf's server keeps no copy, so capture again.")};
    };
    co_await loop_.OnThread(profile_and_save);
  }

  // XProf's servers have no call that reads their clocks. All that is certain is that the trace lies within the call.
  void Align(Member& member, std::string& xspace, int64_t sent, int64_t answered) {
    const std::optional<XSpaceTimes> times = ReadXSpaceTimes(xspace);
    if (!times) return;
    const int64_t length = times->stop_unix_ns - times->start_unix_ns;
    const int64_t latest = std::max(answered - length, sent);
    const int64_t start = sent <= times->start_unix_ns && times->start_unix_ns <= latest ? times->start_unix_ns : sent;
    const int64_t epoch = saver_.EpochFor(start).value_or(start);
    std::optional<std::string> moved = MoveXSpace(xspace, {epoch, start + length}, start - epoch);
    if (!moved) return;
    xspace = *std::move(moved);
    member.clock = {.reference = crew_.clock().reference(),
                    .offset_ns = start - times->start_unix_ns,
                    .error_ns = std::max(start - sent, latest - start)};
  }

  // Frees the agent for the next capture, if that can be done in a moment.
  Task<> Discard(Member& member) {
    const Crew::Turn turn = co_await crew_.TakeTurn(member);
    const std::stop_source give_up;
    loop_.Spawn(loop_.RaiseAt(loop_.Now() + kTimeToDiscard, give_up));
    const Calls calls(loop_, *member.process.agent, give_up.get_token());
    const absl::StatusOr<trace::CaptureReport> stopped = co_await calls.Stop(member.session->id);
    const absl::Status released = co_await calls.Release(member.session->id);
    give_up.request_stop();
    member.collectable = stopped.ok() && !released.ok();
  }

  // Readers would take a shard with no record for one that never ran.
  void NoteEmptyShard() {
    const auto counts = [](const Member& member) { return !member.left_out; };
    if (options_.shard.count == 1 || std::ranges::any_of(crew_.members(), counts)) return;
    trace::TraceWriter writer(run_, absl::StrCat("shard", options_.shard.index));
    const std::string shard = options_.shard.Name();
    writer.Commit({.target = "shard " + shard, .outcome = trace::Outcome::kEmpty, .shard = shard}).IgnoreError();
  }

  const CaptureOptions& options_;
  const trace::RunFolder& run_;
  Crew crew_;
  Loop& loop_;
  Saver saver_;
  Round ready_;
  const absl::Duration time_to_prepare_;
  Memo memo_{.run = run_.path().filename(), .shard = options_.shard.Name()};
  absl::Status unfollowed_;  // Why the timekeeper's clock is not in use.

  std::stop_source agreed_;
  absl::Time instant_;    // On the reference's clock.
  size_t recording_ = 0;  // Members that are ready, and have not stopped.
  std::map<std::string, Finish> finishes_;

  std::stop_source ending_;    // The caller wants the window closed.
  std::stop_source too_late_;  // There is no window left to join.
  const Forward end_early_{options_.finish_now, ending_};
  const Forward end_if_cancelled_{options_.save.cancel, ending_};
  const Forward give_up_if_cancelled_{options_.save.cancel, too_late_};
};

}  // namespace

std::vector<Result> Capture(const std::vector<Process>& processes, const CaptureOptions& options,
                            const trace::RunFolder& run) {
  return FleetCapture(processes, options, run).Run();
}

}  // namespace fleetprof::client
