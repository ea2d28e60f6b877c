#include "agent/engine/own_session.h"

#include <unistd.h>

#include "absl/strings/str_cat.h"
#include "agent/out_of_memory/status.h"
#include "agent/session/save.h"

namespace fleetprof::agent {

absl::Status OwnSession::Start(const fleetprof_options& options) {
  const std::lock_guard lock(mutex_);
  std::string id = NewSessionId();
  const absl::Status status = OrOutOfMemory([&] {
    return control_
        .Start({.id = id,
                .owner = absl::StrCat("the program itself (pid ", getpid(), ")"),
                .sources = local::SplitList(options.sources != nullptr ? options.sources : ""),
                .buffer_bytes = options.buffer_bytes,
                .step_scope = options.step_scope != nullptr ? options.step_scope : "",
                .record_shapes = options.record_shapes != 0,
                .light = options.light != 0,
                .force = options.force != 0,
                .in_process = true})
        .status();
  });
  if (status.ok()) {
    id_ = std::move(id);
  } else if (absl::IsResourceExhausted(status)) {
    // Only its answer may have been lost, and it has no time limit.
    Survives([&] { control_.Stop(id).IgnoreError(); });
    Survives([&] { control_.Release(id).IgnoreError(); });
  }
  return status;
}

absl::StatusOr<trace::CaptureReport> OwnSession::StopLocked() {
  if (id_.empty()) return absl::NotFoundError("the program has started no session");
  return control_.Stop(id_);
}

absl::Status OwnSession::Stop() {
  const std::lock_guard lock(mutex_);
  return StopLocked().status();
}

absl::StatusOr<std::string> OwnSession::Save(const char* logdir) {
  if (logdir == nullptr || *logdir == '\0') return absl::InvalidArgumentError("the logdir is empty");
  const std::lock_guard lock(mutex_);
  const absl::StatusOr<trace::CaptureReport> report = StopLocked();
  if (!report.ok()) return report.status();
  // On a thread of ours, a file size limit gives an error and not a signal.
  absl::StatusOr<std::string> folder = absl::UnavailableError("the process cannot start another thread");
  std::future<void> writing = host_.Run("fleetprof-save", [&] { folder = Write(*report, logdir); });
  if (writing.valid() && !Survives([&] { writing.get(); })) folder = *kOutOfMemoryError;
  // The code of a file's error says nothing about the session.
  if (!folder.ok()) return absl::UnknownError(absl::StrCat(folder.status().message(), ". The trace is kept"));
  control_.Release(std::exchange(id_, "")).IgnoreError();
  return folder;
}

absl::StatusOr<std::string> OwnSession::Write(const trace::CaptureReport& report, const char* logdir) {
  const absl::StatusOr<std::shared_ptr<const ExportPlan>> bytes = control_.Collect(id_, {});
  if (!bytes.ok()) return bytes.status();
  const absl::StatusOr<trace::RunFolder> run = trace::RunFolder::Create(logdir);
  if (!run.ok()) return run.status();
  if (absl::Status status = agent::Save(**bytes, report, *run); !status.ok()) {
    run->RemoveIfEmpty();
    return status;
  }
  return run->path().native();
}

int ToApiCode(const absl::Status& status) {
  if (status.ok()) return FLEETPROF_OK;
  if (absl::IsAlreadyExists(status) || absl::IsFailedPrecondition(status)) return FLEETPROF_BUSY;
  if (absl::IsInvalidArgument(status)) return FLEETPROF_INVALID;
  return absl::IsNotFound(status) ? FLEETPROF_NO_SESSION : FLEETPROF_FAILED;
}

}  // namespace fleetprof::agent
