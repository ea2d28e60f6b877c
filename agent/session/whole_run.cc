#include "agent/session/whole_run.h"

#include <sys/stat.h>
#include <unistd.h>

#include <algorithm>

#include "absl/strings/str_cat.h"
#include "agent/session/explain.h"
#include "agent/session/save.h"

namespace fleetprof::agent {
namespace {

namespace fs = std::filesystem;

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
  std::unique_ptr<WholeRun> whole(new WholeRun(core, std::move(logdir), std::move(run), *std::move(capture)));
  whole->thread_ = core.host.Run("fleetprof-out", [self = whole.get()] { self->Live(); });
  if (!whole->thread_.valid()) return absl::ResourceExhaustedError("the process cannot start another thread");
  return whole;
}

WholeRun::~WholeRun() {
  if (thread_.valid()) Finish().IgnoreError();
}

absl::Status WholeRun::Finish() {
  {
    const std::lock_guard lock(mutex_);
    finishing_ = true;
    changed_.notify_all();
  }
  // A dead file server, or an exit from a signal handler that holds malloc's lock, must not keep the process for ever.
  // This allows for a disk that takes 2 MiB a second.
  const std::chrono::seconds limit(60 + (core_.settings.buffer.value_or(local::kDefaultBufferBytes) >> 21));
  if (thread_.wait_for(limit) == std::future_status::ready) return result_;
  return absl::DeadlineExceededError(absl::StrCat("writing to ", logdir_, " took over ", limit.count(), " s"));
}

void WholeRun::Live() {
  std::unique_lock lock(mutex_);
  const auto finishing = [&] { return finishing_; };
  for (std::chrono::milliseconds pause(10); !changed_.wait_for(lock, pause, finishing);) {
    pause = std::min(2 * pause, std::chrono::milliseconds(250));
    if (!capture_->window().has_events()) continue;
    lock.unlock();
    LeaveMarker();
    lock.lock();
    changed_.wait(lock, finishing);
  }
  lock.unlock();
  result_ = Write();
}

void WholeRun::LeaveMarker() {
  const absl::StatusOr<trace::RunFolder> run = trace::RunFolder::Join(logdir_, run_);
  if (!run.ok()) {
    return core_.host.Warn(absl::StrCat("FLEETPROF_OUTPUT: ", run.status().message(),
                                        ". Mend that before the program exits, or its trace is lost."));
  }
  marker_ = run->path() / absl::StrCat(trace::TraceName(core_.Identity()), trace::kRecordingMarkerSuffix);
  mknod(marker_.c_str(), S_IFREG | 0666, 0);
}

absl::Status WholeRun::Write() {
  const std::shared_ptr<const Trace> trace = capture_->Close("exit");
  const trace::CaptureReport& report = trace->report();
  // A process that held what a source traces, and could not be traced, must say so.
  const bool has_news =
      report.delivered() > 0 || std::ranges::any_of(report.sources, [](const trace::SourceReport& source) {
        return source.state == trace::SourceState::kFailed && source.detail != kStillAttaching;
      });
  if (!has_news && core_.settings.output_pid != getpid()) {
    if (!marker_.empty()) unlink(marker_.c_str());
    return absl::OkStatus();
  }
  const absl::StatusOr<trace::RunFolder> run = trace::RunFolder::Join(logdir_, run_);
  if (!run.ok()) return run.status();
  absl::Status status;
  if (report.delivered() == 0 && HasTraces(run->path())) {
    // A launcher's empty trace would be the first that XProf shows.
    status = trace::TraceWriter(*run, trace::TraceName(report.identity))
                 .Commit({.outcome = trace::Outcome::kEmpty, .report = report})
                 .status();
  } else {
    const absl::StatusOr<std::shared_ptr<const ExportPlan>> bytes = trace->Plan({});
    status = bytes.ok() ? Save(**bytes, report, *run) : bytes.status();
  }
  if (status.ok() && !marker_.empty()) unlink(marker_.c_str());
  return status;
}

}  // namespace fleetprof::agent
