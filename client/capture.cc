#include "client/capture.h"

#include <algorithm>
#include <atomic>
#include <map>
#include <mutex>
#include <set>
#include <thread>
#include <utility>

#include "absl/strings/str_cat.h"
#include "absl/synchronization/notification.h"
#include "absl/time/clock.h"
#include "client/download.h"
#include "client/parallel.h"
#include "client/xprof_client.h"

namespace fleetprof::client {
namespace {

// XPlane counts picoseconds in 64 bits, which last 106 days. A start this far from the others' is a wrong clock.
constexpr absl::Duration kFarthestEpoch = absl::Hours(24);

// Ends the recording of one target's processes: when the caller asks, or some time after the first has its steps.
class Finish {
 public:
  explicit Finish(const std::stop_token& finish_now) : forward_(finish_now, [this] { source_.request_stop(); }) {}
  ~Finish() { done_.Notify(); }

  std::stop_token token() const { return source_.get_token(); }

  void NoteStepsComplete() {
    std::call_once(once_, [this] {
      const absl::Duration grace = std::max(absl::Now() - began_, kLeastWaitForSteps);
      timer_ = std::jthread([this, grace] {
        if (!done_.WaitForNotificationWithTimeout(grace)) source_.request_stop();
      });
    });
  }

 private:
  const absl::Time began_ = absl::Now();
  std::stop_source source_;
  std::stop_callback<std::function<void()>> forward_;
  std::once_flag once_;
  absl::Notification done_;
  std::jthread timer_;
};

std::vector<Result> Begin(const std::vector<Process>& processes) {
  std::vector<Result> results;
  results.reserve(processes.size());
  for (const Process& process : processes) results.push_back({.process = process, .error = process.error});
  return results;
}

absl::Status OnlyCaptures() {
  return absl::UnimplementedError(
      "this is XProf's own server, which only records for a set time. Use `fleetprof capture` with --duration.");
}

// The results for commands that carry on with the sessions that agents already have.
std::vector<Result> Resume(const std::vector<Process>& processes) {
  std::set<std::string> with_session;
  for (const Process& process : processes) {
    if (process.status.session) with_session.insert(process.target);
  }
  std::vector<Result> results = Begin(processes);
  std::erase_if(results, [&](const Result& result) {
    return result.process.agent && !result.process.status.session && with_session.contains(result.process.target);
  });
  for (Result& result : results) {
    result.session = result.process.status.session;
    if (result.process.xprof_server) result.error = OnlyCaptures();
    if (result.process.agent && !result.session) {
      result.error = absl::NotFoundError(
          "there is no session: none was started, or its trace was collected or has expired. Begin one with "
          "`fleetprof start` or `fleetprof capture`.");
    }
  }
  return results;
}

void FailAfterStart(Result& result, const absl::Status& error) {
  const bool exited = IsNobodyThere(error);
  result.collectable = !exited && !absl::IsNotFound(error);
  result.error = error;
  if (exited) {
    result.error = absl::UnavailableError(
        "it no longer listens. If the process has exited, its trace is lost: record such a program with `fleetprof run "
        "--output DIR`. If only a tunnel closed, open it again and run `fleetprof collect`.");
  }
}

void Start(Result& result, const SessionOptions& options) {
  absl::StatusOr<SessionInfo> session = result.process.agent->Start(NewSessionId(), options);
  result.error = session.status();
  if (session.ok()) result.session = *std::move(session);
}

void Stop(Result& result, absl::Duration wait = absl::ZeroDuration(), const std::stop_token& finish_now = {}) {
  absl::StatusOr<trace::CaptureReport> report = result.process.agent->Stop(result.session->id, wait, finish_now);
  if (!report.ok()) return FailAfterStart(result, report.status());
  result.report = *std::move(report);
  result.session->state = SessionInfo::State::kStopped;
}

absl::Status Commit(Result& result, trace::TraceWriter& writer, trace::Outcome outcome) {
  absl::StatusOr<trace::TargetRecord> record = writer.Commit({.target = result.process.endpoint,
                                                              .outcome = outcome,
                                                              .error = std::string(result.error.message()),
                                                              .report = result.report});
  if (!record.ok()) return record.status();
  result.record = *std::move(record);
  return absl::OkStatus();
}

std::string FileName(const Result& result) {
  if (result.report) return trace::TraceName(result.report->identity);
  return result.process.agent ? trace::TraceName(result.process.status.identity) : result.process.name;
}

void RecordXprofServer(Result& result, const CaptureOptions& options, const trace::RunFolder& run) {
  const SessionOptions& session = options.session;
  const bool python_calls = std::ranges::find(session.sources, "python") != session.sources.end();
  const absl::StatusOr<XprofTrace> profile = ProfileXprofServer(
      *result.process.xprof_server, {session.duration, python_calls, run.scratch()}, options.finish_now);
  result.error = profile.status();
  if (!profile.ok()) return;
  if (session.buffer_bytes != 0 || session.record_shapes || session.light || !session.step_scope.empty() ||
      session.sources.size() > (python_calls ? 1 : 0)) {
    result.warnings.emplace_back("XProf's server has no buffer size, shapes or step scope, and no source but python.");
  }
  if (profile->empty) result.warnings.emplace_back("The trace is empty: the program ran nothing that XProf records.");

  trace::TraceWriter writer(run, FileName(result));
  absl::Status saved;
  if (!profile->xspace.empty()) {
    saved = writer.BeginPart();
    if (saved.ok()) saved = writer.Append(profile->xspace);
  }
  if (saved.ok()) saved = Commit(result, writer, profile->empty ? trace::Outcome::kEmpty : trace::Outcome::kSaved);
  if (!saved.ok()) {
    result.error = {saved.code(), absl::StrCat(saved.message(), ". XProf's server keeps no copy, so capture again.")};
  }
}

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

// Lets the agents' sessions run to their ends, and meanwhile records XProf's servers.
void AwaitEnds(std::vector<Result>& results, const CaptureOptions& options, const trace::RunFolder& run) {
  const absl::Time end = absl::Now() + options.session.duration;
  std::map<std::string, Finish> finishes;
  for (const Result& result : results) finishes.try_emplace(result.process.target, options.finish_now);
  ForEachInParallel(results, kMaxParallelCalls, [&](Result& result) {
    if (!result.error.ok()) return;
    if (result.process.xprof_server) return RecordXprofServer(result, options, run);
    Finish& finish = finishes.at(result.process.target);
    Stop(result, std::max(end - absl::Now(), absl::Nanoseconds(1)), finish.token());
    if (!result.report) return;
    if (result.report->stop_reason == "steps") finish.NoteStepsComplete();
    AdviseOnSteps(result, options);
  });
}

void SaveAgentTrace(Result& result, const Encoding& encoding, bool keep_if_empty, const trace::RunFolder& run,
                    const std::function<void(uint64_t)>& on_written) {
  const AgentClient& agent = *result.process.agent;
  const bool empty = result.report->delivered() == 0;
  trace::TraceWriter writer(run, FileName(result));
  absl::Status saved;
  if (!empty || keep_if_empty) saved = Download(agent, result.session->id, encoding, writer, on_written);
  if (saved.ok()) saved = Commit(result, writer, empty ? trace::Outcome::kEmpty : trace::Outcome::kSaved);
  if (!saved.ok()) return FailAfterStart(result, saved);
  if (const absl::Status released = agent.Release(result.session->id); !released.ok() && !absl::IsNotFound(released)) {
    result.warnings.push_back(absl::StrCat("The trace is saved, but the agent may still hold its copy, so that the ",
                                           "next capture needs --force: ", released.message()));
  }
}

void Save(std::vector<Result>& results, const SaveOptions& options, const trace::RunFolder& run) {
  int64_t epoch = INT64_MAX;
  bool any_events = false;
  for (const Result& result : results) {
    if (result.report) epoch = std::min(epoch, result.report->start_unix_ns);
    any_events |= result.report ? result.report->delivered() > 0
                                : result.record && result.record->outcome == trace::Outcome::kSaved;
  }
  std::atomic<uint64_t> written = 0;
  const std::function<void(uint64_t)> on_written = [&](uint64_t bytes) {
    if (options.on_progress) options.on_progress(written += bytes);
  };
  ForEachInParallel(results, kMaxParallelDownloads, [&](Result& result) {
    if (!result.report) return;
    const bool near = absl::Nanoseconds(result.report->start_unix_ns) - absl::Nanoseconds(epoch) < kFarthestEpoch;
    const Encoding encoding{.epoch_unix_ns = near ? epoch : 0,
                            .max_part_bytes = options.max_part_bytes,
                            .compress = options.always_compress || !result.process.agent->channel().same_machine()};
    SaveAgentTrace(result, encoding, !any_events, run, on_written);
  });

  const auto failed = [](const Result& result) { return !result.error.ok(); };
  if (std::ranges::all_of(results, failed)) return run.RemoveIfEmpty();
  for (Result& result : results) {
    if (!failed(result)) continue;
    trace::TraceWriter writer(run, FileName(result));
    if (const absl::Status noted = Commit(result, writer, trace::Outcome::kFailed); !noted.ok()) {
      result.warnings.push_back(absl::StrCat("The run has no record of this failure: ", noted.message(), "."));
    }
  }
}

}  // namespace

std::vector<Result> Capture(const std::vector<Process>& processes, const CaptureOptions& options,
                            const trace::RunFolder& run) {
  std::vector<Result> results = Begin(processes);
  // All agents start before any call waits for an end, since there may be more of them than threads.
  ForEachInParallel(results, kMaxParallelCalls, [&](Result& result) {
    if (result.process.agent) Start(result, options.session);
    if (result.process.xprof_server && options.session.steps != 0) result.error = OnlyCaptures();
  });
  const size_t recording = std::ranges::count_if(results, [](const Result& result) { return result.error.ok(); });
  if (recording > 0 && options.on_recording) options.on_recording(recording);
  AwaitEnds(results, options, run);
  Save(results, options.save, run);
  return results;
}

std::vector<Result> StartAll(const std::vector<Process>& processes, const SessionOptions& options) {
  std::vector<Result> results = Begin(processes);
  ForEachInParallel(results, kMaxParallelCalls, [&](Result& result) {
    if (result.process.agent) Start(result, options);
    if (result.process.xprof_server) result.error = OnlyCaptures();
  });
  return results;
}

std::vector<Result> StopAll(const std::vector<Process>& processes) {
  std::vector<Result> results = Resume(processes);
  ForEachInParallel(results, kMaxParallelCalls, [](Result& result) {
    if (result.session) Stop(result);
  });
  return results;
}

std::vector<Result> CollectAll(const std::vector<Process>& processes, const SaveOptions& options,
                               const trace::RunFolder& run) {
  std::vector<Result> results = Resume(processes);
  ForEachInParallel(results, kMaxParallelCalls, [](Result& result) {
    if (!result.session) return;
    if (result.session->state == SessionInfo::State::kStopped) return Stop(result);  // Only to get its report.
    result.error = absl::FailedPreconditionError(absl::StrCat("it is still recording for ", result.session->owner,
                                                              ". Wait for the end, or run `fleetprof stop ",
                                                              result.process.endpoint, "`, and collect again."));
  });
  Save(results, options, run);
  return results;
}

}  // namespace fleetprof::client
