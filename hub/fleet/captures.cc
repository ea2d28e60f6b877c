#include "hub/fleet/captures.h"

#include <algorithm>
#include <thread>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "absl/time/clock.h"
#include "hub/fleet/fleet.h"
#include "hub/hashing.h"
#include "trace/model/wording.h"

namespace fleetprof::hub {

struct Captures::Job {
  CaptureProgress progress;
  std::stop_source finish_now;
  std::stop_source cancel;
  std::jthread thread;
};

namespace {

constexpr ptrdiff_t kMostRunning = 16;
constexpr size_t kMostRemembered = 32;

void NoteOutcome(const client::Result& result, TargetProgress& target) {
  target.error = result.error.message();
  target.warnings = result.warnings;
  if (result.report) {
    target.events = result.report->delivered();
    target.warnings.insert(target.warnings.end(), result.report->warnings.begin(), result.report->warnings.end());
  }
  if (!result.error.ok()) {
    target.state = absl::IsCancelled(result.error) ? "cancelled" : "failed";
    if (result.collectable)
      target.warnings.emplace_back("Its agent still has the trace, which `fleetprof collect` gets.");
    return;
  }
  target.state = result.record ? trace::OutcomeName(result.record->outcome) : "empty";
  if (!result.record) return;
  target.bytes = 0;
  for (const trace::PartFile& part : result.record->parts) target.bytes += part.bytes;
}

void NoteStage(client::Stage stage, uint64_t bytes, const client::Result& result, TargetProgress& target) {
  constexpr std::array<std::string_view, 4> kNames = {"preparing", "recording", "stopped", "saving"};
  if (stage == client::Stage::kDone) return NoteOutcome(result, target);
  target.state = kNames.at(static_cast<size_t>(stage));
  target.bytes = bytes;
}

}  // namespace

Captures::Captures(std::shared_ptr<client::Store> store, Journal& journal, Metrics& metrics,
                   std::function<void(const std::string&, const CaptureOrder&)> on_change)
    : store_(std::move(store)), journal_(journal), metrics_(metrics), on_change_(std::move(on_change)) {}

void Captures::FinishEarly() {
  const std::scoped_lock starting(start_mutex_);  // The list changes only under it.
  for (const std::unique_ptr<Job>& job : jobs_) job->finish_now.request_stop();
}

Captures::~Captures() {
  FinishEarly();
  for (const std::unique_ptr<Job>& job : jobs_) job->thread.join();
}

absl::StatusOr<CaptureProgress> Captures::Start(CaptureOrder order) {
  const std::scoped_lock starting(start_mutex_);
  const auto is_running = [](const std::unique_ptr<Job>& job) { return job->progress.state == "running"; };
  if (const std::scoped_lock lock(mutex_); std::ranges::count_if(jobs_, is_running) >= kMostRunning)
    return absl::ResourceExhaustedError(absl::StrCat(kMostRunning, " captures are running. Wait for one to end"));
  absl::StatusOr<trace::RunFolder> run = client::CreateRun(store_);
  if (!run.ok()) return run.status();

  const client::SessionOptions& session = order.session;
  CaptureProgress progress = {.id = RandomName(),
                              .user = order.user,
                              .run = run->path().filename(),
                              .began = absl::Now(),
                              .duration = session.duration,
                              .steps = session.steps,
                              .from_ring = session.from_ring};
  Action action = {order.user, "capture", progress.run,
                   absl::StrCat(trace::FormatCount(order.processes.size(), "process", "processes"),
                                session.from_ring ? " for the last " : " for ",
                                session.steps != 0 ? trace::FormatCount(session.steps, "step")
                                                   : absl::FormatDuration(session.duration),
                                session.sources.empty() ? "" : ", with ", absl::StrJoin(session.sources, ", "))};
  for (const client::Process& process : order.processes) {
    progress.targets.push_back({IdOf(process), NameOf(process)});
    action.processes.push_back(NameOf(process));
  }
  journal_.Record(action);

  const std::scoped_lock lock(mutex_);
  size_t place = 0;
  jobs_.remove_if([&](const std::unique_ptr<Job>& job) { return ++place >= kMostRemembered && !is_running(job); });
  Job& job = *jobs_.emplace_front(std::make_unique<Job>(progress));
  job.thread =
      std::jthread([this, &job](CaptureOrder own, const trace::RunFolder& folder) { Run(job, std::move(own), folder); },
                   std::move(order), *std::move(run));
  return progress;
}

void Captures::Run(Job& job, CaptureOrder order, const trace::RunFolder& run) {
  order.session.owner = absl::StrCat(order.user, " through the hub of ", client::OwnerName());
  client::CaptureOptions options = {.session = order.session, .finish_now = job.finish_now.get_token()};
  options.save.cancel = job.cancel.get_token();
  options.save.on_stage = [&](size_t index, client::Stage stage, uint64_t bytes, const client::Result& result) {
    const std::scoped_lock lock(mutex_);
    NoteStage(stage, bytes, result, job.progress.targets[index]);
  };
  options.on_recording = [&](size_t) {
    on_change_("", order);
    const std::scoped_lock lock(mutex_);
    job.progress.recording_since = absl::Now();
  };
  const std::vector<client::Result> results = client::Capture(order.processes, options, run);

  const auto failures = static_cast<size_t>(std::ranges::count_if(results, [](auto& one) { return !one.error.ok(); }));
  const std::string_view state = failures == 0                 ? "saved"
                                 : failures < results.size()   ? "partial"
                                 : job.cancel.stop_requested() ? "cancelled"
                                                               : "failed";
  const std::string name = failures < results.size() ? run.path().filename() : "";
  on_change_(name, order);
  if (state == "failed") journal_.Fault("capture", results.front().error);
  metrics_.Add(Metric::kCaptures, absl::StrCat("state=\"", state, "\""));
  // The state is set last: from then on this thread may be joined under the lock.
  const std::scoped_lock lock(mutex_);
  for (size_t i = 0; i < results.size(); ++i) {
    NoteOutcome(results[i], job.progress.targets[i]);
    metrics_.Add(Metric::kCapturedProcesses, absl::StrCat("outcome=\"", job.progress.targets[i].state, "\""));
  }
  job.progress.run = name;
  job.progress.state = state;
}

std::vector<CaptureProgress> Captures::List() {
  const std::scoped_lock lock(mutex_);
  std::vector<CaptureProgress> all;
  all.reserve(jobs_.size());
  for (const std::unique_ptr<Job>& job : jobs_) all.push_back(job->progress);
  return all;
}

absl::StatusOr<Captures::Job*> Captures::Find(std::string_view id) {
  for (const std::unique_ptr<Job>& job : jobs_) {
    if (job->progress.id == id) return job.get();
  }
  return absl::NotFoundError("this hub knows no such capture. If it was finished, it is among the runs");
}

absl::StatusOr<CaptureProgress> Captures::Get(std::string_view id) {
  const std::scoped_lock lock(mutex_);
  const absl::StatusOr<Job*> job = Find(id);
  if (!job.ok()) return job.status();
  return (*job)->progress;
}

absl::Status Captures::Stop(std::string_view id, bool discard, const std::string& user) {
  std::unique_lock lock(mutex_);
  const absl::StatusOr<Job*> job = Find(id);
  if (!job.ok()) return job.status();
  if ((*job)->progress.state != "running") return absl::FailedPreconditionError("the capture has already ended");
  const std::string run = (*job)->progress.run;
  const std::stop_source source = discard ? (*job)->cancel : (*job)->finish_now;
  lock.unlock();
  if (source.request_stop()) journal_.Record({user, discard ? "cancel" : "stop", run});
  return absl::OkStatus();
}

}  // namespace fleetprof::hub
