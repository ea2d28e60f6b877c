#include "client/watch/gather.h"

#include <algorithm>
#include <map>

#include "absl/strings/str_cat.h"
#include "absl/strings/strip.h"
#include "client/async/round.h"
#include "client/crew.h"

namespace fleetprof::client {
namespace {

using trace::CaptureReport;
using trace::Outcome;
using trace::TargetRecord;
using trace::TriggerKind;

// The window is over by the watcher's clock, but an agent may take a moment to see that.
constexpr absl::Duration kWaitForEnd = absl::Milliseconds(100);

bool IsComplete(const CaptureReport& report) {
  return std::ranges::none_of(report.sources, [](const auto& source) { return source.counts.overwritten > 0; });
}

bool IsSameProcess(const trace::Identity& a, const trace::Identity& b) { return a.host == b.host && a.pid == b.pid; }

std::string FailureName(const trace::Identity& identity) { return trace::TraceName(identity) + ".failed"; }

// Gives up on those that lag far behind the rest.
Task<> RaiseWhenDone(Round& round, std::stop_source signal) {
  co_await round.AwaitAll();
  signal.request_stop();
}

// A stopped session that is to be saved.
struct Choice {
  std::string id;
  CaptureReport report;
  std::vector<std::string> holds;  // Ids of triggers.
  std::vector<const TargetRecord*> replaces;
};

// One process's part in the incident.
struct Part {
  std::vector<const Sighting*> sightings;
  std::vector<const TargetRecord*> saved;
  bool failed_before = false;
  std::vector<Choice> choices;
  std::string cut;  // Its id, if the agent may have it.
  absl::Status error;
};

class Gatherer {
 public:
  explicit Gatherer(Gathering& order)
      : order_(order),
        incident_(order.incident),
        crew_(order.peers, order.save),
        answered_(crew_.loop(), order.save.pace.patience),
        parts_(order.peers.size()) {}

  Gathered Run() && {
    Assign();
    answered_.Expect(parts_.size());
    for (Member& member : crew_.members()) crew_.loop().Spawn(Choose(member, parts_[member.index]));
    crew_.loop().Spawn(RaiseWhenDone(answered_, give_up_));
    crew_.loop().Run();
    crew_.clock().Agree();
    Save();
    return std::move(result_);
  }

 private:
  // An attempt that was cut off leaves its cuts with the agents. The next one gets them again by their ids.
  std::string CutId(const Process& process) const {
    return absl::StrCat(process.status.instance, "-", absl::Hex(incident_.from_unix_ns), "-",
                        absl::Hex(incident_.until_unix_ns));
  }

  void Assign() {
    std::map<std::string_view, size_t> by_instance;
    for (size_t i = 0; i < parts_.size(); ++i) by_instance[order_.peers[i].status.instance] = i;
    std::map<std::string_view, std::string_view> teller_of;
    for (const Alarm& alarm : incident_.alarms) {
      if (alarm.trigger.kind != TriggerKind::kCrash) teller_of[alarm.trigger.id] = alarm.instance;
    }
    std::set<std::string_view> sessions;
    for (const TargetRecord& record : order_.saved) {
      const std::string_view id = record.session_id;
      if (record.outcome != Outcome::kFailed) sessions.insert(id);
      const auto owner = by_instance.find(teller_of.contains(id) ? teller_of[id] : id.substr(0, id.find('-')));
      if (owner == by_instance.end()) continue;
      Part& part = parts_[owner->second];
      if (record.outcome == Outcome::kFailed || !record.report) {
        part.failed_before = true;
      } else {
        part.saved.push_back(&record);
      }
    }
    for (const Sighting& sighting : order_.sightings) {
      const trace::Trigger& trigger = sighting.trigger;
      Part& part = parts_[by_instance.at(sighting.process.status.instance)];
      const auto has_it = [&](const TargetRecord* record) {
        return trigger.kind != TriggerKind::kCrash && record->outcome == Outcome::kSaved &&
               IsComplete(*record->report) && record->report->start_unix_ns <= trigger.start_unix_ns &&
               record->report->stop_unix_ns >= trigger.end_unix_ns;
      };
      if (sessions.contains(trigger.id) || std::ranges::any_of(part.saved, has_it)) {
        result_.stored.insert(trigger.id);
      } else {
        part.sightings.push_back(&sighting);
        is_anything_new_ = true;
      }
    }
  }

  bool NeedsCut(const Process& process, const Part& part) const {
    const std::string id = CutId(process);
    if (std::ranges::count(part.saved, id, &TargetRecord::session_id) > 0) return false;
    const auto is_own = [](const Sighting* sighting) { return sighting->trigger.kind != TriggerKind::kCrash; };
    if (order_.is_wider || std::ranges::any_of(part.sightings, is_own)) return true;
    return part.saved.empty() && (!part.failed_before || (is_anything_new_ && process.error.ok()));
  }

  Task<> Choose(Member& member, Part& part) {
    const bool needs_cut = NeedsCut(member.process, part);
    const bool is_asked = member.error.ok() && (needs_cut || !part.sightings.empty());
    if (is_asked) co_await Ask(member, part, needs_cut);
    if (needs_cut && !member.error.ok() && !HasItsRing(member.process)) part.error = member.error;
    if (absl::IsCancelled(part.error)) {
      part.error = absl::DeadlineExceededError(
          "it had not answered long after its peers. It may be frozen; if it is only slow, raise --patience.");
    }
    answered_.Arrive(is_asked && part.error.ok());
  }

  // Whether the process has died, and another has told of that.
  bool HasItsRing(const Process& process) const {
    return std::ranges::any_of(incident_.alarms, [&](const Alarm& alarm) {
      return alarm.trigger.kind == TriggerKind::kCrash && IsSameProcess(alarm.process, process.status.identity);
    });
  }

  Task<> Ask(Member& member, Part& part, bool needs_cut) {
    const Crew::Turn turn = co_await crew_.TakeTurn(member);
    answered_.NoteProgress();
    part.error = co_await crew_.clock().ReadBefore(member.process, give_up_.get_token());
    if (!part.error.ok()) co_return;
    const Calls calls(crew_.loop(), *member.process.agent, give_up_.get_token());
    std::vector<Choice> snapshots;
    bool follows_a_crash = false;
    for (const Sighting* sighting : part.sightings) {
      const std::string& id = sighting->trigger.id;
      const bool is_crash = sighting->trigger.kind == TriggerKind::kCrash;
      // One whose window is not over is wanted at once, because the watcher is stopping.
      const bool is_over = sighting->ToAlarm().trigger.until_unix_ns <= absl::ToUnixNanos(absl::Now());
      absl::StatusOr<CaptureReport> report = co_await calls.Stop(id, is_over ? kWaitForEnd : absl::ZeroDuration());
      follows_a_crash |= is_crash;
      if (!report.ok()) result_.refused[id] = report.status();
      if (!report.ok() || (is_crash && !crashes_.insert(id).second)) continue;
      (is_crash ? part.choices : snapshots).push_back({id, *std::move(report), {id}});
    }
    absl::StatusOr<Choice> cut = absl::UnknownError("");
    if (needs_cut) cut = co_await Cut(member, part, calls, snapshots);

    const auto is_within = [&](const CaptureReport& other) { return other.delivered() <= cut->report.delivered(); };
    // A ring that was emptied since has overwritten nothing, but has fewer events than a snapshot had.
    if (cut.ok() && IsComplete(cut->report) && std::ranges::all_of(snapshots, is_within, &Choice::report)) {
      for (const Sighting* sighting : part.sightings) {
        if (sighting->trigger.kind != TriggerKind::kCrash) cut->holds.push_back(sighting->trigger.id);
      }
      std::ranges::copy_if(part.saved, std::back_inserter(cut->replaces),
                           [&](const TargetRecord* record) { return is_within(*record->report); });
      // A process that began after the window has no part in it.
      const bool is_news = cut->report.delivered() > 0 || (part.saved.empty() && !follows_a_crash && order_.is_wider);
      if (is_news || !cut->holds.empty()) part.choices.push_back(*std::move(cut));
    } else if (!snapshots.empty()) {
      std::ranges::move(snapshots, std::back_inserter(part.choices));
    } else if (cut.ok() && cut->report.delivered() > 0) {
      part.choices.push_back(*std::move(cut));
    } else if (cut.ok()) {
      part.error =
          absl::OutOfRangeError("its ring no longer reaches back to the window, and it has no snapshot of it.");
    } else if (needs_cut && !(absl::IsFailedPrecondition(cut.status()) && incident_.group.job.empty())) {
      // Processes with no job and no ring only happen to share the host.
      part.error = cut.status();
    }
  }

  Task<absl::StatusOr<Choice>> Cut(const Member& member, Part& part, const Calls& calls,
                                   const std::vector<Choice>& snapshots) {
    const int64_t offset = crew_.clock().Before(member.process).value_or(ClockReading()).offset_ns;
    int64_t from = incident_.from_unix_ns - offset, until = incident_.until_unix_ns - offset;
    // It takes in whatever it may stand in for, which differs by the errors of the clock's readings.
    const auto take_in = [&](const CaptureReport& report) {
      from = std::min(from, report.start_unix_ns);
      until = std::max(until, report.stop_unix_ns);
    };
    for (const Choice& snapshot : snapshots) take_in(snapshot.report);
    for (const TargetRecord* record : part.saved) take_in(*record->report);
    const SessionOptions options = {
        .owner = incident_.owner,
        .duration = std::max(absl::Nanoseconds(until) - absl::Nanoseconds(from), absl::Nanoseconds(1)),
        .from_ring = true};
    const Calls::Beginning beginning = {.start_unix_ns = from};
    const std::string id = CutId(member.process);
    const absl::StatusOr<SessionInfo> session = co_await calls.Start(id, options, beginning);
    if (!session.ok()) co_return session.status();
    part.cut = id;
    absl::StatusOr<CaptureReport> report = co_await calls.Stop(id, kWaitForEnd);
    if (!report.ok()) co_return report.status();
    co_return Choice{id, *std::move(report)};
  }

  void Remove(std::string_view file) {
    // What remains is only one trace or one record too many.
    order_.store.Delete(absl::StrCat(RunPath(incident_.run), "/", file)).IgnoreError();
  }

  void Replace(const TargetRecord& record) {
    const std::string name = record.parts.empty()
                                 ? trace::TraceName(record.report->identity)
                                 : std::string(absl::StripSuffix(record.parts[0].name, trace::kXPlaneSuffix));
    Remove(absl::StrCat(name, trace::kRecordSuffix));
    for (const trace::PartFile& file : record.parts) Remove(file.name);
  }

  void RecordFailure(const Process& process, const std::string& id, const trace::Identity& identity,
                     const absl::Status& error) {
    trace::TraceWriter writer(order_.run, FailureName(identity));
    result_.error.Update(writer
                             .Commit({.target = process.endpoint,
                                      .outcome = Outcome::kFailed,
                                      .error = absl::StrCat(DescribeIdentity(identity), ": ", error.message()),
                                      .session_id = id})
                             .status());
    result_.changed = true;
  }

  void Save() {
    std::vector<Process> sessions;
    std::vector<std::pair<Part*, const Choice*>> origins;
    int64_t epoch = incident_.from_unix_ns;
    for (const Member& member : crew_.members()) {
      Part& part = parts_[member.index];
      if (part.failed_before && (!part.choices.empty() || !part.error.ok()))
        Remove(absl::StrCat(FailureName(member.process.status.identity), trace::kRecordSuffix));
      for (const Choice& choice : part.choices) {
        const std::optional<ClockReading> clock = crew_.clock().Before(member.process);
        epoch = std::min(epoch, choice.report.start_unix_ns + (clock ? clock->offset_ns : 0));
        sessions.emplace_back(member.process).status.session = {
            .id = choice.id,
            .state = SessionInfo::State::kStopped,
            .memo = {.reference = crew_.clock().reference(), .clock = clock}};
        origins.emplace_back(&part, &choice);
      }
    }
    for (Process& process : sessions)
      process.status.session->memo.epoch_unix_ns = epoch - absl::ToInt64Nanoseconds(kEpochMargin);
    SaveOptions options = order_.save;
    options.release = false;
    const std::vector<Result> results =
        sessions.empty() ? std::vector<Result>() : CollectAll(sessions, options, order_.run);

    std::set<const Part*> to_repeat;
    for (size_t i = 0; i < results.size(); ++i) {
      const auto [part, choice] = origins[i];
      const trace::Identity& identity = choice->report.identity;
      result_.changed = true;
      if (!results[i].error.ok()) {
        if (choice->id == part->cut && results[i].collectable) to_repeat.insert(part);
        if (!results[i].record) RecordFailure(results[i].process, choice->id, identity, results[i].error);
        continue;
      }
      result_.stored.insert(choice->holds.begin(), choice->holds.end());
      for (const TargetRecord* record : choice->replaces) Replace(*record);
      if (choice->report.stop_reason == "crash") Remove(absl::StrCat(FailureName(identity), trace::kRecordSuffix));
    }
    for (const Member& member : crew_.members()) {
      const Part& part = parts_[member.index];
      if (!part.error.ok())
        RecordFailure(member.process, CutId(member.process), member.process.status.identity, part.error);
      if (!part.cut.empty())
        (to_repeat.contains(&part) ? result_.unsaved : result_.cuts).push_back({member.process, part.cut});
    }
    for (const std::string& id : crashes_) result_.refused.erase(id);
  }

  const Gathering& order_;
  const Incident& incident_;
  Crew crew_;
  Round answered_;
  std::stop_source give_up_;
  std::vector<Part> parts_;
  bool is_anything_new_ = false;
  std::set<std::string> crashes_;  // Those that some process is to hand over.
  Gathered result_;
};

Task<> Release(Crew& crew, const Member& member, const std::string& id, std::stop_token give_up, Round& done) {
  const Crew::Turn turn = co_await crew.TakeTurn(member);
  done.NoteProgress();
  const Calls calls(crew.loop(), *member.process.agent, std::move(give_up));
  absl::Status released = co_await calls.Release(id);
  if (absl::IsFailedPrecondition(released)) {
    const absl::StatusOr<CaptureReport> stopped = co_await calls.Stop(id);
    if (stopped.ok()) released = co_await calls.Release(id);
  }
  done.Arrive(released.ok());
}

}  // namespace

Gathered Gather(Gathering gathering) {
  std::set<std::string> known;
  for (const Process& peer : gathering.peers) known.insert(peer.status.instance);
  // The process that tells of a crash may be of another job than the one that died.
  for (const Sighting& sighting : gathering.sightings) {
    if (known.insert(sighting.process.status.instance).second) gathering.peers.push_back(sighting.process);
  }
  return Gatherer(gathering).Run();
}

void ReleaseAll(std::span<const Held> sessions, const Pace& pace) {
  std::vector<Process> processes;
  processes.reserve(sessions.size());
  for (const Held& session : sessions) processes.push_back(session.process);
  const SaveOptions paced{.pace = pace};
  Crew crew(processes, paced);
  Round done(crew.loop(), pace.patience);
  const std::stop_source give_up;
  done.Expect(sessions.size());
  for (const Member& member : crew.members())
    crew.loop().Spawn(Release(crew, member, sessions[member.index].id, give_up.get_token(), done));
  crew.loop().Spawn(RaiseWhenDone(done, give_up));
  crew.loop().Run();
}

}  // namespace fleetprof::client
