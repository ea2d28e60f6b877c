// StartAll, StopAll and CollectAll of client/capture.h.
#include <algorithm>
#include <map>
#include <set>

#include "absl/strings/str_cat.h"
#include "client/async/round.h"
#include "client/capture.h"
#include "client/crew.h"
#include "client/saver.h"
#include "client/xprof_client.h"

namespace fleetprof::client {
namespace {

// Readies the members for a command that carries on with the sessions that agents already have.
void Resume(std::vector<Member>& members) {
  std::set<std::string> with_session;
  for (const Member& member : members) {
    if (member.process.status.session) with_session.insert(member.process.target);
  }
  for (Member& member : members) {
    member.session = member.process.status.session;
    if (member.process.xprof_server) member.error = XprofOnlyCaptures();
    if (!member.process.agent || member.session) continue;
    member.left_out = with_session.contains(member.process.target);
    member.error = absl::NotFoundError(
        "there is no session: none was started, or its trace was collected or has expired. Begin one with "
        "`fleetprof start` or `fleetprof capture`.");
  }
}

Task<> AgreeOnClocks(Crew& crew, Round& read, std::stop_source agreed) {
  co_await read.AwaitAll();
  crew.clock().Agree();
  agreed.request_stop();
}

Task<> Start(Crew& crew, Member& member, const SessionOptions& options, Round& read, std::stop_token agreed) {
  {
    const Crew::Turn turn = co_await crew.TakeTurn(member);
    read.NoteProgress();
    const absl::Status status = co_await crew.clock().ReadBefore(member.process, {});
    read.Arrive(status.ok());
    if (absl::IsDeadlineExceeded(status)) {
      member.error = status;
      co_return;
    }
  }
  co_await crew.loop().Until(std::move(agreed));
  const Crew::Turn turn = co_await crew.TakeTurn(member);
  const Calls calls = crew.CallsTo(member);
  Calls::Beginning beginning;
  beginning.memo.reference = crew.clock().reference();
  beginning.memo.clock = crew.clock().Before(member.process);
  absl::StatusOr<SessionInfo> session = co_await calls.Start(NewSessionId(), options, beginning);
  member.error = session.status();
  if (session.ok()) member.session = *std::move(session);
}

Task<> Stop(Crew& crew, Member& member) {
  const Crew::Turn turn = co_await crew.TakeTurn(member);
  co_await crew.Stop(member);
}

Task<> Collect(Crew& crew, Saver& saver, Member& member) {
  if (member.error.ok()) co_await Stop(crew, member);  // Only to get its report.
  co_await saver.Save(member);
  crew.Announce(member, Stage::kDone);
}

// Where the traces of a capture count from, or else just before the session began.
int64_t EpochOf(const SessionInfo& session) {
  if (session.memo.epoch_unix_ns != 0) return session.memo.epoch_unix_ns;
  const int64_t offset = session.memo.clock ? session.memo.clock->offset_ns : 0;
  return absl::ToUnixNanos(absl::FromUnixNanos(session.start_unix_ns) + absl::Nanoseconds(offset) - kEpochMargin);
}

}  // namespace

std::vector<Result> StartAll(const std::vector<Process>& processes, const SessionOptions& options, const Pace& pace) {
  const SaveOptions paced{.pace = pace};
  Crew crew(processes, paced);
  Round read(crew.loop(), pace.patience);
  const std::stop_source agreed;
  for (Member& member : crew.members()) {
    if (member.process.xprof_server) member.error = XprofOnlyCaptures();
    if (!member.process.agent) continue;
    read.Expect();
    crew.loop().Spawn(Start(crew, member, options, read, agreed.get_token()));
  }
  crew.loop().Spawn(AgreeOnClocks(crew, read, agreed));
  return std::move(crew).Finish();
}

std::vector<Result> StopAll(const std::vector<Process>& processes, const Pace& pace) {
  const SaveOptions paced{.pace = pace};
  Crew crew(processes, paced);
  Resume(crew.members());
  for (Member& member : crew.members()) {
    if (member.error.ok()) crew.loop().Spawn(Stop(crew, member));
  }
  return std::move(crew).Finish();
}

std::vector<Result> CollectAll(const std::vector<Process>& processes, const SaveOptions& options,
                               const trace::RunFolder& run, const std::vector<trace::TargetRecord>& saved) {
  std::map<std::string_view, const trace::TargetRecord*> by_session;
  for (const trace::TargetRecord& record : saved) {
    if (record.outcome != trace::Outcome::kFailed) by_session[record.session_id] = &record;
  }
  Crew crew(processes, options);
  Resume(crew.members());
  Saver saver(crew, options, run);
  int64_t epoch = INT64_MAX;
  for (Member& member : crew.members()) {
    if (!member.error.ok()) continue;
    const SessionInfo& session = *member.session;
    if (session.state != SessionInfo::State::kStopped) {
      member.error = absl::FailedPreconditionError(absl::StrCat("it is still recording for ", session.owner,
                                                                ". Wait for the end, or run `fleetprof stop ",
                                                                member.process.endpoint, "`, and collect again."));
      continue;
    }
    epoch = std::min(epoch, EpochOf(session));
    crew.clock().Recall(member.process, session.memo);
    if (const auto record = by_session.find(session.id); record != by_session.end()) {
      member.record = *record->second;
      member.clock = member.record->clock;
    }
  }
  saver.set_epoch(epoch);
  for (Member& member : crew.members()) crew.loop().Spawn(Collect(crew, saver, member));
  crew.loop().Run();
  // In an unfinished run, a process with no session may be one whose trace is already there.
  saver.RecordFailures(/*only_with_session=*/!UnfinishedRun(processes).empty());
  return std::move(crew).Finish();
}

std::string UnfinishedRun(const std::vector<Process>& processes) {
  std::set<std::string> runs;
  for (const Process& process : processes) {
    const std::optional<SessionInfo>& session = process.status.session;
    if (session && session->state == SessionInfo::State::kStopped) runs.insert(session->memo.run);
  }
  return runs.size() == 1 ? *runs.begin() : "";
}

}  // namespace fleetprof::client
