#include "agent/session/whole_run.h"

#include <sys/stat.h>
#include <unistd.h>

#include <algorithm>

#include "absl/strings/str_cat.h"
#include "agent/ring/recovery.h"
#include "agent/session/explain.h"
#include "agent/session/predecessors.h"
#include "agent/session/save.h"

namespace fleetprof::agent {
namespace {

namespace fs = std::filesystem;

constexpr std::chrono::seconds kSweepInterval(5);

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
                                                          std::chrono::nanoseconds source_wait, bool is_forked) {
  absl::StatusOr<std::unique_ptr<Capture>> capture = Capture::Prepare(core, {.id = run, .owner = "FLEETPROF_OUTPUT"});
  if (!capture.ok()) return capture.status();
  core.runner.FlushAtExit();
  (*capture)->WaitForSources(source_wait);
  if (absl::Status status = (*capture)->Open(); !status.ok()) return status;
  std::unique_ptr<WholeRun> whole(
      new WholeRun(core, {.logdir = std::move(logdir), .run = std::move(run)}, *std::move(capture), is_forked));
  whole->thread_ = core.host.Run("fleetprof-out", [self = whole.get()] { self->Live(); });
  if (!whole->thread_.valid()) return absl::ResourceExhaustedError("the process cannot start another thread");
  return whole;
}

WholeRun::~WholeRun() {
  if (thread_.valid()) Finish().IgnoreError();
}

absl::Status WholeRun::Finish() {
  finishing_.store(true);
  spool_.Wake();
  // A dead file server, or an exit from a signal handler that holds malloc's lock, must not keep the process for ever.
  // This allows for a disk that takes 2 MiB a second.
  const std::chrono::seconds limit(60 + (core_.settings.buffer.value_or(local::kDefaultBufferBytes) >> 21));
  if (thread_.wait_for(limit) == std::future_status::ready) return result_;
  return absl::DeadlineExceededError(absl::StrCat("the trace of this run is not saved: writing to ", origin_.logdir,
                                                  " took over ", limit.count(), " s"));
}

void WholeRun::Live() {
  Description description(core_, capture_->lease(), capture_->sources(), [this](trace::CaptureReport& report) {
    report.session_id = origin_.run;
    report.owner = capture_->options().owner;
    report.buffer_bytes = capture_->budget_bytes();
  });
  // Of the processes with no events, only the first is more than a tool.
  const bool is_first =
      core_.settings.output_pid != 0 ? core_.settings.output_pid == getpid() : core_.settings.run.empty();
  bool is_settled = false;
  const auto sweeps = [&] { return !is_forked_ && (is_first || is_settled); };
  std::future<void> sweeping;
  for (auto sweep_at = std::chrono::steady_clock::now() + kSweepInterval; !finishing_.load();) {
    if (!is_settled && capture_->window().has_events()) {
      Settle(description);
      is_settled = true;
    }
    if (file_ != nullptr) spool_.Tend(description.Text());
    if (sweeps() && std::chrono::steady_clock::now() >= sweep_at) {
      // Not on this thread, which must keep ahead of the writers.
      if (!sweeping.valid() || sweeping.wait_for(std::chrono::seconds(0)) == std::future_status::ready)
        sweeping = core_.host.Run("fleetprof-dead", [this] { SaveTheDead(); });
      sweep_at = std::chrono::steady_clock::now() + kSweepInterval;
    }
    std::optional<std::chrono::milliseconds> limit;
    if (sweeps()) limit = kSweepInterval;
    spool_.Wait(file_ != nullptr ? kTendInterval : limit);
  }
  if (file_ != nullptr) spool_.Tend(description.Text());
  spool_.Settle(nullptr);
  result_ = Write();
  if (result_.ok()) {
    file_.reset();
  } else if (file_ != nullptr) {
    result_ = absl::UnknownError(absl::StrCat("the trace of this run is not saved: ", result_.message(),
                                              ". `fleetprof recover` can save its host's events elsewhere"));
  } else {
    result_ = absl::UnknownError(absl::StrCat("the trace of this run is lost: ", result_.message()));
  }
  if (sweeping.valid()) sweeping.wait();
  if (sweeps()) SaveTheDead();
}

void WholeRun::Settle(Description& description) {
  origin_.marker = absl::StrCat(trace::TraceName(core_.Identity()), trace::kRecordingMarkerSuffix);
  // Without a file it is only the marker that outlives the process.
  if (absl::StatusOr<std::unique_ptr<RingFile>> file = CreateRingFile(core_, 0); file.ok()) {
    file_ = *std::move(file);
    file_->Begin(capture_->window().opened(), capture_->sources(), capture_->options().step_scope, origin_);
    file_->Update(core_.recorder.clock().Read(), 0, 0, description.Text());
  }
  spool_.Settle(file_.get());
  spool_.Tend(description.Text());

  const absl::StatusOr<trace::RunFolder> run = trace::RunFolder::Join(origin_.logdir, origin_.run);
  if (!run.ok()) {
    return core_.host.Warn(absl::StrCat("FLEETPROF_OUTPUT: ", run.status().message(),
                                        ". Mend that before the program exits, or its trace is not saved."));
  }
  mknod((run->path() / origin_.marker).c_str(), S_IFREG | 0666, 0);
}

// One that cannot be saved now keeps its file and its marker.
void WholeRun::SaveTheDead() const {
  const std::string folder = core_.host.RuntimeFolder();
  if (folder.empty()) return;
  for (const DeadRing& dead : ListDeadRings(folder)) {
    if (!dead.origin.is_spool() || dead.origin.logdir != origin_.logdir) continue;
    const RingClaim claim(dead.path);
    if (!claim) continue;
    const absl::StatusOr<trace::RunFolder> run = trace::RunFolder::Join(origin_.logdir, dead.origin.run);
    if (!run.ok()) continue;
    const absl::StatusOr<std::shared_ptr<const Trace>> trace = LoadDeadRing(core_, dead.path);
    if (!trace.ok() || !SaveTrace(**trace, *run).ok()) continue;
    RemoveMarker(dead.origin, *run);
    unlink(dead.path.c_str());
  }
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
