#include "agent/session/whole_run.h"

#include <sys/stat.h>
#include <unistd.h>

#include <algorithm>
#include <thread>

#include "absl/strings/str_cat.h"
#include "agent/out_of_memory/status.h"
#include "agent/ring/recovery.h"
#include "agent/session/explain.h"
#include "agent/session/predecessors.h"
#include "agent/session/save.h"

namespace fleetprof::agent {
namespace {

namespace fs = std::filesystem;

absl::Status SaveTrace(const Trace& trace, const trace::RunFolder& run) {
  const absl::StatusOr<std::shared_ptr<const ExportPlan>> bytes = trace.Plan({});
  return bytes.ok() ? Save(**bytes, trace.report(), run) : bytes.status();
}

bool HasTraces(const fs::path& run) {
  std::error_code error;
  for (fs::directory_iterator entry(run, error); entry != fs::directory_iterator(); entry.increment(error)) {
    if (entry->path().extension() == ".pb" || entry->path().extension() == trace::kRecordingMarkerSuffix) return true;
  }
  return false;
}

}  // namespace

absl::StatusOr<std::unique_ptr<WholeRun>> WholeRun::Start(Core& core, std::string logdir, std::string run,
                                                          std::chrono::nanoseconds source_wait) {
  absl::StatusOr<std::unique_ptr<Capture>> capture = Capture::Prepare(core, {.id = run, .owner = "FLEETPROF_OUTPUT"});
  if (!capture.ok()) return capture.status();
  core.runner.FlushAtExit();
  (*capture)->WaitForSources(source_wait);
  if (absl::Status status = (*capture)->Open(); !status.ok()) return status;
  std::unique_ptr<WholeRun> whole(
      new WholeRun(core, {.logdir = std::move(logdir), .run = std::move(run)}, *std::move(capture)));
  whole->thread_ = core.host.Run("fleetprof-out", [self = whole.get()] { self->Live(); });
  if (!whole->thread_.valid()) return absl::ResourceExhaustedError("the process cannot start another thread");
  return whole;
}

WholeRun::~WholeRun() {
  if (thread_.valid()) Survives([&] { Finish().IgnoreError(); });
}

absl::Status WholeRun::Finish() {
  {
    const std::lock_guard lock(mutex_);
    finishing_.store(true);
    changed_.notify_all();
  }
  spool_.Wake();
  // A dead file server, or an exit from a signal handler that holds malloc's lock, must not keep the process for ever.
  // This allows for a disk that takes 2 MiB a second.
  const std::chrono::seconds limit(60 + (core_.settings.buffer.value_or(local::kDefaultBufferBytes) >> 21));
  if (thread_.wait_for(limit) != std::future_status::ready) {
    return absl::DeadlineExceededError(absl::StrCat("the trace of this run is not saved: writing to ", origin_.logdir,
                                                    " took over ", limit.count(), " s"));
  }
  if (result_.ok()) return result_;
  if (file_ == nullptr) return absl::UnknownError(absl::StrCat("the trace of this run is lost: ", result_.message()));
  return absl::UnknownError(absl::StrCat("the trace of this run is not saved: ", result_.message(),
                                         ". `fleetprof recover` can save its host's events elsewhere"));
}

void WholeRun::Live() {
  // Apart from all that may wait for the logdir, since it must keep ahead of the writers.
  const std::future<void> spooling = core_.host.RunApart("fleetprof-file", [this] { KeepSpool(); });
  // A forked child is apt to end at any moment. Of the processes with no events, only the first is more than a tool.
  bool is_forked = true;
  Insist([&] { is_forked = IsForkedChild(); });
  const bool is_first =
      core_.settings.output_pid != 0 ? core_.settings.output_pid == getpid() : core_.settings.run.empty();
  bool has_marker = false;
  const auto sweeps = [&] { return !is_forked && (is_first || has_marker); };
  const auto has_news = [&] { return finishing_.load() || is_settled_ != has_marker; };
  for (std::unique_lock lock(mutex_); !finishing_.load(); lock.lock()) {
    sweeps() ? static_cast<void>(changed_.wait_for(lock, kSweepInterval, has_news)) : changed_.wait(lock, has_news);
    const bool needs_marker = is_settled_ && !std::exchange(has_marker, true);
    lock.unlock();
    if (needs_marker) {
      Insist([&] { LeaveMarker(); });
    } else if (!finishing_.load()) {
      Insist([&] { SaveTheDead(false); });
    }
  }
  if (spooling.valid()) spooling.wait();
  result_ = OrOutOfMemory([&] { return Write(); });
  if (result_.ok()) file_.reset();
  if (sweeps()) Survives([&] { SaveTheDead(true); });
}

void WholeRun::Insist(absl::FunctionRef<void()> step) {
  while (!Survives(step) && !finishing_.load()) std::this_thread::sleep_for(kTendInterval);
}

void WholeRun::KeepSpool() {
  while (!finishing_.load() && !capture_->window().has_events()) spool_.Wait(std::nullopt);
  if (finishing_.load()) return spool_.Settle(nullptr);
  Description description(core_, capture_->lease(), capture_->sources(), [this](trace::CaptureReport& report) {
    report.session_id = origin_.run;
    report.owner = capture_->options().owner;
    report.buffer_bytes = capture_->budget_bytes();
  });
  Insist([&] {
    origin_.marker = absl::StrCat(trace::TraceName(core_.Identity()), trace::kRecordingMarkerSuffix);
    // Without a file it is only the marker that outlives the process.
    std::unique_ptr<RingFile> file = CreateRingFile(core_, 0).value_or(nullptr);
    if (file != nullptr)
      file->Begin(capture_->window().opened(), capture_->sources(), capture_->options().step_scope, origin_);
    file_ = std::move(file);
  });
  Insist([&] {
    spool_.Settle(file_.get());
    spool_.Tend(description.Text());
    if (file_ != nullptr) file_->Publish();
  });
  {
    const std::lock_guard lock(mutex_);
    is_settled_ = true;
    changed_.notify_all();
  }
  while (file_ != nullptr && !finishing_.load()) {
    spool_.Wait(kTendInterval);
    Insist([&] { spool_.Tend(description.Text()); });
  }
  spool_.Settle(nullptr);
}

void WholeRun::LeaveMarker() {
  const absl::StatusOr<trace::RunFolder> run = trace::RunFolder::Join(origin_.logdir, origin_.run);
  if (!run.ok()) {
    return core_.host.Warn(absl::StrCat("FLEETPROF_OUTPUT: ", run.status().message(),
                                        ". Mend that before the program exits, or its trace is not saved."));
  }
  mknod((run->path() / origin_.marker).c_str(), S_IFREG | 0666, 0);
}

void WholeRun::SaveTheDead(bool is_last_try) {
  const std::string folder = core_.host.RuntimeFolder();
  if (folder.empty()) return;
  const auto save = [&](const DeadRing& dead) {
    const std::shared_ptr<void> claim = ClaimRing(dead.path);
    if (claim == nullptr) return absl::OkStatus();
    const absl::StatusOr<trace::RunFolder> run = trace::RunFolder::Join(origin_.logdir, dead.origin.run);
    if (!run.ok()) return run.status();
    const absl::StatusOr<std::shared_ptr<const Trace>> trace = LoadDeadRing(core_, dead.path);
    if (absl::Status status = trace.ok() ? SaveTrace(**trace, *run) : trace.status(); !status.ok()) return status;
    RemoveMarker(dead.origin, *run);
    unlink(dead.path.c_str());
    return absl::OkStatus();
  };
  absl::Status failure;
  const auto sweep = [&] {
    for (const DeadRing& dead : ListDeadRings(folder)) {
      if (!dead.origin.is_spool() || dead.origin.logdir != origin_.logdir) continue;
      if (!is_last_try && unsaved_.contains(dead.path)) continue;
      const absl::Status status = save(dead);
      if (!status.ok()) unsaved_.insert(dead.path);
      failure.Update(status);
    }
  };
  const bool has_warned = !unsaved_.empty();
  std::future<void> sweeping = core_.host.RunApart("fleetprof-dead", std::cref(sweep));
  sweeping.valid() ? sweeping.get() : sweep();
  if (failure.ok() || has_warned) return;
  core_.host.Warn(absl::StrCat("FLEETPROF_OUTPUT: the trace of a process that has ended is not saved: ",
                               failure.message(), ". `fleetprof recover` can save it elsewhere."));
}

absl::Status WholeRun::Write() {
  const std::shared_ptr<const Trace> trace = capture_->Close("exit");
  const trace::CaptureReport& report = trace->report();
  // A process that held what a source traces, and could not be traced, must say so.
  const bool has_news =
      report.delivered() > 0 || std::ranges::any_of(report.sources, [](const trace::SourceReport& source) {
        return source.state == trace::SourceState::kFailed && source.detail != kStillAttaching;
      });
  const bool says_nothing = !has_news && core_.settings.output_pid != getpid();
  if (says_nothing && origin_.marker.empty()) return absl::OkStatus();
  const absl::StatusOr<trace::RunFolder> run = trace::RunFolder::Join(origin_.logdir, origin_.run);
  if (!run.ok()) return run.status();
  absl::Status status;
  if (says_nothing) {
    // It had only the events of sources that another capture wanted.
  } else if (report.delivered() == 0 && HasTraces(run->path())) {
    // A launcher's empty trace would be the first that XProf shows.
    status = trace::TraceWriter(*run, trace::TraceName(report.identity))
                 .Commit({.outcome = trace::Outcome::kEmpty, .report = report})
                 .status();
  } else {
    status = SaveTrace(*trace, *run);
  }
  if (status.ok()) RemoveMarker(origin_, *run);
  return status;
}

}  // namespace fleetprof::agent
