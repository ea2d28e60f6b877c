#include "client/crew.h"

#include <utility>

#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"

namespace fleetprof::client {

Crew::Crew(const std::vector<Process>& processes, const SaveOptions& options)
    : options_(options),
      clock_(loop_, processes.size(), options.cancel),
      calls_(loop_, options.pace.parallel, Pace::kLapse) {
  members_.reserve(processes.size());
  for (const Process& process : processes) {
    members_.push_back({{.process = process, .error = process.error}, members_.size()});
  }
}

Task<Turns::Turn> Crew::TakeTurnAtPort(const Member& member) {
  const void* const port = member.process.agent->channel().grpc().get();
  return ports_.try_emplace(port, loop_, Pace::kCallsAtOnePort).first->second.Take();
}

Task<Crew::Turn> Crew::TakeTurn(const Member& member) {
  Turns::Turn at_port = co_await TakeTurnAtPort(member);
  Turns::Turn in_fleet = co_await calls_.Take();
  co_return Turn{std::move(at_port), std::move(in_fleet)};
}

void Crew::Announce(const Member& member, Stage stage, uint64_t bytes) const {
  if (options_.on_stage) options_.on_stage(member.index, stage, bytes, member);
}

Task<> Crew::Stop(Member& member, absl::Duration wait, std::stop_token finish_now) {
  const Calls calls = CallsTo(member);
  absl::StatusOr<trace::CaptureReport> report = co_await calls.Stop(member.session->id, wait, std::move(finish_now));
  if (!report.ok()) co_return FailAfterStart(member, report.status());
  for (const auto& [key, value] : member.process.labels) report->identity.labels[key] = value;
  member.report = *std::move(report);
  member.session->state = SessionInfo::State::kStopped;
  Announce(member, Stage::kStopped);
}

std::vector<Result> Crew::Finish() && {
  loop_.Run();
  std::vector<Result> results;
  results.reserve(members_.size());
  for (Member& member : members_) {
    if (!member.left_out) results.push_back(std::move(static_cast<Result&>(member)));
  }
  return results;
}

void FailAfterStart(Result& result, const absl::Status& error) {
  const bool exited = IsNobodyThere(error);
  // Any other lack of memory or of threads may pass.
  const bool is_lost = absl::IsResourceExhausted(error) && absl::StrContains(error.message(), "the trace is lost");
  result.collectable = !exited && !is_lost && !absl::IsNotFound(error) && !absl::IsAborted(error);
  result.error = error;
  if (exited) {
    result.error = absl::UnavailableError(
        "it no longer listens. If the process has exited, its trace is lost: record such a program with `fleetprof run "
        "--output DIR`. If only a tunnel closed, open it again and run `fleetprof collect`.");
  }
}

}  // namespace fleetprof::client
