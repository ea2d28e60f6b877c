#include "service/xprof_sessions.h"

#include <algorithm>
#include <limits>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_format.h"
#include "absl/time/clock.h"
#include "service/waiting.h"
#include "trace/threads_report.h"
#include "trace/utf8.h"

namespace fleetprof::service {
namespace {

constexpr int64_t kMillisecond = 1'000'000;
constexpr int64_t kForever = std::numeric_limits<int64_t>::max();

// The reply is one message, which exists twice while gRPC sends it, and a file is up to half as large again as its
// chunks. So the chunks get a quarter of the budget.
constexpr uint32_t kReplyShare = 4;

// XProf never comes back for a trace, and one that is kept blocks its next capture. This leaves time to collect it.
constexpr int64_t kKeepAbandonedNs = 60'000 * kMillisecond;

int64_t Nanoseconds(uint64_t ms) {
  return static_cast<int64_t>(std::min<uint64_t>(ms, kForever / kMillisecond)) * kMillisecond;
}

std::string IdSuffix(std::string_view name) { return absl::StrCat("/", name.substr(0, 128)); }

bool IsWanted(const agent::SourceStatus& source, const tensorflow::ProfileOptions& levels) {
  if (source.name == "python") return source.is_default || levels.python_tracer_level() > 0;
  if (!source.is_default) return false;
  if (source.name == "annotations" || source.name == "nvtx" || source.name == "threads")
    return levels.host_tracer_level() >= 1;
  return source.name == "torch" ? levels.host_tracer_level() >= 2 : levels.device_tracer_level() > 0;
}

}  // namespace

agent::SessionOptions XprofSessions::NewOptions(const XprofCall& call, std::string_view name) {
  // XProf's own id is the time of day, and so is not unique.
  return {.id = absl::StrCat("xprof-", ++sessions_, IdSuffix(name)),
          .owner = absl::StrCat("XProf (", call.context.peer().substr(0, 128), ")"),
          .default_buffer_divisor = kReplyShare * call.processes};
}

absl::StatusOr<std::vector<std::string>> XprofSessions::SourcesFor(const tensorflow::ProfileOptions& levels) {
  std::vector<std::string> names;
  if (levels.version() == 0) return names;
  const std::vector<agent::SourceStatus> sources = control_.Status().sources;
  bool all_as_default = true;
  for (const agent::SourceStatus& source : sources) {
    const bool wanted = IsWanted(source, levels);
    all_as_default &= wanted == source.is_default;
    if (wanted && (source.available || !source.is_default)) names.push_back(source.name);
  }
  if (all_as_default) return std::vector<std::string>();
  if (names.empty()) return absl::InvalidArgumentError("the tracer levels turn off every source that this process has");
  return names;
}

absl::StatusOr<trace::CaptureReport> XprofSessions::Record(const XprofCall& call,
                                                           const agent::SessionOptions& options) {
  if (const absl::StatusOr<agent::SessionInfo> session = control_.Start(options); !session.ok())
    return session.status();
  const absl::Status waited = WaitForStop(control_, call.context, options.id, kForever).status();
  absl::StatusOr<trace::CaptureReport> report = control_.Stop(options.id);
  return waited.ok() ? std::move(report) : waited;
}

absl::Status XprofSessions::Deliver(const trace::CaptureReport& report, int64_t epoch_unix_ns,
                                    tensorflow::ProfileResponse& response) {
  const absl::StatusOr<std::shared_ptr<const agent::ExportPlan>> bytes =
      control_.Collect(report.session_id, {epoch_unix_ns});
  if (!bytes.ok()) return bytes.status();
  if ((*bytes)->part_count() > 1) {
    return absl::ResourceExhaustedError(
        "the trace is too large for one message. Fetch it now with `fleetprof collect`");
  }
  std::string& xspace = *response.mutable_xspace();
  xspace.reserve((*bytes)->part_bytes(0));
  const absl::Status written = (*bytes)->Write(0, 0, [&](std::string_view piece) {
    xspace.append(piece);
    return absl::OkStatus();
  });
  response.set_empty_trace(report.delivered() == 0 && !trace::MayHang(report));
  return written.ok() ? control_.Release(report.session_id) : written;
}

absl::Status XprofSessions::Profile(const XprofCall& call, const tensorflow::ProfileRequest& request,
                                    tensorflow::ProfileResponse& response) {
  const tensorflow::ProfileOptions& given = request.opts();
  absl::StatusOr<std::vector<std::string>> sources = SourcesFor(given);
  if (!sources.ok()) return sources.status();
  agent::SessionOptions options = NewOptions(call, request.session_id());
  options.sources = *std::move(sources);
  options.duration_ns = Nanoseconds(given.duration_ms() != 0 ? given.duration_ms() : request.duration_ms());
  options.start_unix_ns = static_cast<int64_t>(std::min<uint64_t>(given.start_timestamp_ns(), kForever));
  options.keep_ns = kKeepAbandonedNs;
  const absl::StatusOr<trace::CaptureReport> report = Record(call, options);
  if (!report.ok()) return report.status();
  // Traces that count from the agreed start line up in the viewer. One that is long past is another clock's.
  const int64_t late_ns = report->start_unix_ns - options.start_unix_ns;
  return Deliver(*report, late_ns >= 0 && late_ns < 2000 * kMillisecond ? options.start_unix_ns : 0, response);
}

absl::Status XprofSessions::Terminate(const XprofCall& /*call*/, const tensorflow::TerminateRequest& request,
                                      tensorflow::TerminateResponse& /*response*/) {
  const std::optional<agent::SessionInfo> session = control_.Status().session;
  if (session && session->id.starts_with("xprof-") && session->id.ends_with(IdSuffix(request.session_id()))) {
    control_.Stop(session->id).IgnoreError();
  }
  return absl::OkStatus();
}

absl::Status XprofSessions::Monitor(const XprofCall& call, const tensorflow::MonitorRequest& request,
                                    tensorflow::MonitorResponse& response) {
  agent::SessionOptions options = NewOptions(call, "monitor");
  options.duration_ns = Nanoseconds(request.duration_ms() != 0 ? request.duration_ms() : 1000);
  options.default_buffer_divisor = 1;
  const absl::StatusOr<trace::CaptureReport> report = Record(call, options);
  control_.Release(options.id).IgnoreError();
  if (!report.ok()) return report.status();

  std::string text = request.timestamp() ? absl::FormatTime("%FT%TZ ", absl::Now(), absl::UTCTimeZone()) : "";
  absl::StrAppend(&text, report->identity.command, " (pid ", report->identity.pid, "): ", report->delivered(),
                  " events, ");
  if (const trace::StepReport& steps = report->steps; steps.count > 0) {
    tensorflow::ProfilerServiceMonitorResult& result = *response.mutable_monitor_result();
    result.set_response_type(tensorflow::ProfilerServiceMonitorResult::UTIL_IDLE_STEP);
    result.set_step_time_ms_avg(static_cast<double>(steps.mean_ns) / kMillisecond);
    result.set_step_time_ms_min(static_cast<double>(steps.min_ns) / kMillisecond);
    result.set_step_time_ms_max(static_cast<double>(steps.max_ns) / kMillisecond);
    absl::StrAppendFormat(&text, "%d steps (%s). Step time: %.3f ms (avg), %.3f ms (min), %.3f ms (max)\n", steps.count,
                          steps.origin, result.step_time_ms_avg(), result.step_time_ms_min(),
                          result.step_time_ms_max());
  } else {
    text += "no steps\n";
  }
  for (const std::string& warning : report->warnings) absl::StrAppend(&text, "  ", warning, "\n");
  response.set_data(trace::ToUtf8(text));
  return absl::OkStatus();
}

absl::Status XprofSessions::StartContinuous(const XprofCall& call, const tensorflow::ProfileRequest& request,
                                            tensorflow::ContinuousProfilingResponse& /*response*/) {
  const std::lock_guard lock(continuous_mutex_);
  std::optional<agent::RingStatus> ring = control_.Status().ring;
  if (ring && continuous_) return absl::AlreadyExistsError("continuous profiling is already running");
  const bool is_ours = !ring;
  if (is_ours) {
    const uint64_t budget = control_.settings().buffer.value_or(local::kDefaultBufferBytes);
    agent::RingOptions options{.bytes = std::max(budget / kReplyShare / call.processes, local::kMinBufferBytes)};
    // XProf sends levels here that are meant for a TPU, with the host's at 0.
    if (request.opts().host_tracer_level() > 0) options.sources = SourcesFor(request.opts()).value_or(options.sources);
    if (absl::Status status = control_.Configure({.ring = options}); !status.ok()) return status;
    ring = control_.Status().ring;
  }
  continuous_ = {.since_unix_ns = absl::GetCurrentTimeNanos(), .own_ring = is_ours && ring ? ring->began_unix_ns : 0};
  return absl::OkStatus();
}

absl::Status XprofSessions::Snapshot(const XprofCall& call, const tensorflow::GetSnapshotRequest& /*request*/,
                                     tensorflow::ProfileResponse& response) {
  const std::lock_guard lock(continuous_mutex_);
  if (!continuous_) return absl::NotFoundError("continuous profiling is not running");
  const int64_t now = absl::GetCurrentTimeNanos();
  agent::SessionOptions options = NewOptions(call, "snapshot");
  options.from_ring = true;
  options.duration_ns = std::clamp<int64_t>(now - continuous_->since_unix_ns, 1, control_.settings().time_limit);
  options.start_unix_ns = now - options.duration_ns;
  const absl::StatusOr<trace::CaptureReport> report = Record(call, options);
  absl::Status status = report.ok() ? Deliver(*report, 0, response) : report.status();
  // After a failure the ring still has it, for the next.
  control_.Release(options.id).IgnoreError();
  if (status.ok()) continuous_->since_unix_ns = now;
  return status;
}

absl::Status XprofSessions::StopContinuous(const XprofCall& /*call*/,
                                           const tensorflow::StopContinuousProfilingRequest& /*request*/,
                                           tensorflow::StopContinuousProfilingResponse& /*response*/) {
  const std::lock_guard lock(continuous_mutex_);
  if (!continuous_) return absl::NotFoundError("continuous profiling is not running");
  const std::optional<agent::RingStatus> ring = control_.Status().ring;
  const bool is_ours = ring && ring->began_unix_ns == continuous_->own_ring;
  absl::Status status = is_ours ? control_.Configure({.ring = agent::RingOptions()}) : absl::OkStatus();
  if (status.ok()) continuous_.reset();
  return status;
}

}  // namespace fleetprof::service
