#include "client/calls.h"

#include <algorithm>

#include "absl/strings/ascii.h"
#include "absl/strings/str_cat.h"
#include "client/retry.h"
#include "grpcpp/channel.h"
#include "grpcpp/generic/generic_stub.h"
#include "grpcpp/impl/proto_utils.h"
#include "proto/agent.pb.h"
#include "proto/profiler_service.pb.h"
#include "trace/report_proto.h"
#include "trace/utf8.h"

namespace fleetprof::client {
namespace {

// Unlike the generated stub, it leaves nothing behind in each channel.
using Stub = grpc::TemplatedGenericStub<google::protobuf::MessageLite, google::protobuf::MessageLite>;

constexpr absl::Duration kPatienceAfterReset = absl::Seconds(2);
constexpr int kLeastPings = 3;
constexpr absl::Duration kTimeForPings = absl::Milliseconds(100);

// An agent speaks at least this often on a Watch stream, and may be this late, unless the timeout is shorter.
constexpr absl::Duration kHeartbeat = absl::Seconds(5);
constexpr absl::Duration kLatestHeartbeat = absl::Seconds(10);

// Up to the year 2116. Sums of such times do not overflow.
bool IsTime(int64_t ns) { return ns >= 0 && ns < int64_t{1} << 62; }

std::string Method(std::string_view name) { return absl::StrCat("/fleetprof.v1.Agent/", name); }

// A key goes back to the agent as metadata, and gRPC ends the process over any that is not printable.
bool IsKey(std::string_view key) { return !key.empty() && std::ranges::all_of(key, absl::ascii_isgraph); }

void ToProto(const Memo& memo, v1::Memo& message) {
  message.set_run(trace::ToUtf8(memo.run));
  message.set_epoch_unix_ns(memo.epoch_unix_ns);
  message.set_shard(memo.shard);
  message.set_reference(trace::ToUtf8(memo.reference));
  if (!memo.clock) return;
  message.mutable_clock()->set_unix_ns(memo.clock->unix_ns);
  message.mutable_clock()->set_monotonic_ns(memo.clock->monotonic_ns);
  message.mutable_clock()->set_offset_ns(memo.clock->offset_ns);
  message.mutable_clock()->set_error_ns(memo.clock->error_ns);
}

SessionInfo FromProto(const v1::Session& session) {
  const v1::Memo& memo = session.memo();
  SessionInfo info{.id = session.id(),
                   .owner = session.owner(),
                   .state = session.state() == v1::Session::STOPPED     ? SessionInfo::State::kStopped
                            : session.state() == v1::Session::RECORDING ? SessionInfo::State::kRecording
                                                                        : SessionInfo::State::kStarting,
                   .start_unix_ns = session.start_unix_ns(),
                   .deadline_unix_ns = session.deadline_unix_ns(),
                   .held = session.state() == v1::Session::HELD,
                   .memo = {memo.run(), memo.epoch_unix_ns(), memo.shard(), memo.reference()}};
  if (const v1::ClockReading& clock = memo.clock(); memo.has_clock()) {
    info.memo.clock = {clock.unix_ns(), clock.monotonic_ns(), clock.offset_ns(), clock.error_ns()};
  }
  return info;
}

TriggerState FromProto(const v1::TriggerStatus& status) {
  return {{status.rules().begin(), status.rules().end()},
          absl::Nanoseconds(status.before_ns()),
          absl::Nanoseconds(status.after_ns()),
          absl::Nanoseconds(status.interval_ns()),
          status.fired(),
          status.suppressed(),
          status.discarded(),
          status.kept()};
}

template <typename Response>
FlightRecorderState RecorderOf(const Response& response) {
  const v1::FlightRecorderStatus& ring = response.flight_recorder();
  return {ring.bytes(),
          {ring.sources().begin(), ring.sources().end()},
          absl::Nanoseconds(ring.complete_for_ns()),
          {ring.notes().begin(), ring.notes().end()},
          ring.overhead(),
          response.overhead_limit(),
          {ring.shed().begin(), ring.shed().end()},
          response.has_triggers() ? std::optional(FromProto(response.triggers())) : std::nullopt};
}

absl::StatusOr<WatchReply> FromProto(const v1::WatchResponse& response) {
  WatchReply reply{
      {}, FromProto(response.status()), trace::FromProto(response.identity()), response.instance(), response.unix_ns()};
  if (!IsTime(reply.unix_ns)) return absl::DataLossError("the agent gave no valid time.");
  for (const v1::Trigger& message : response.triggers()) {
    const trace::Trigger& trigger = reply.triggers.emplace_back(trace::FromProto(message));
    if (trigger.id.empty() || !IsTime(trigger.from_unix_ns) || !IsTime(trigger.until_unix_ns) ||
        !IsTime(trigger.start_unix_ns) || !IsTime(trigger.end_unix_ns) ||
        trigger.from_unix_ns > trigger.until_unix_ns) {
      return absl::DataLossError("the agent told of a malformed trigger.");
    }
  }
  return reply;
}

// Raises `silent` once `deadline` has passed, which the caller keeps putting off. The caller may raise it to end this.
Task<> RaiseWhenDue(Loop& loop, std::shared_ptr<absl::Time> deadline, std::stop_source silent) {
  while (!silent.stop_requested() && loop.Now() < *deadline) co_await loop.Until(*deadline, silent.get_token());
  silent.request_stop();
}

}  // namespace

Task<absl::Status> Calls::CallOnce(std::string method, const Message& request, Message& response,
                                   absl::Duration expected, std::stop_token also_cancel) const {
  if (cancel_.stop_requested()) co_return absl::CancelledError("cancelled.");
  grpc::ClientContext context;
  agent_.Address(context);
  agent_.channel().SetDeadline(context, expected);
  const auto call = Stub(agent_.channel().grpc()).PrepareUnaryCall(&context, method, request, loop_.queue());
  call->StartCall();
  grpc::Status status;
  Completion finished;
  call->Finish(&response, &status, &finished);
  const std::stop_callback on_cancel(cancel_, [&] { context.TryCancel(); });
  const std::stop_callback on_other_cancel(also_cancel, [&] { context.TryCancel(); });
  co_await finished;
  if (status.ok()) co_return absl::OkStatus();
  co_return cancel_.stop_requested() ? absl::CancelledError("cancelled.") : agent_.channel().Explain(status);
}

Task<absl::Status> Calls::CallPatiently(const char* method, const Message& request, Message& response) const {
  Retry retry(agent_.channel().timeout());
  while (true) {
    const absl::Status status = co_await CallOnce(Method(method), request, response, absl::ZeroDuration());
    const std::optional<absl::Duration> pause = absl::IsUnavailable(status) ? retry.Next(status) : std::nullopt;
    if (!pause) co_return status;
    co_await loop_.Until(loop_.Now() + *pause, cancel_);
  }
}

Task<absl::StatusOr<AgentStatus>> Calls::GetStatus() const {
  const v1::GetStatusRequest request;
  v1::GetStatusResponse response;
  // An agent whose host has closed its descriptors resets the first connection, and then listens anew. Nothing else
  // is worth a wait here, least of all an address where nobody listens.
  Retry retry(std::min(agent_.channel().timeout(), kPatienceAfterReset));
  for (bool was_reset = false;;) {
    const absl::Status called = co_await CallOnce(Method("GetStatus"), request, response, absl::ZeroDuration());
    if (called.ok()) break;
    was_reset |= IsConnectionBroken(called);
    const auto pause = was_reset && absl::IsUnavailable(called) ? retry.Next(called) : std::nullopt;
    if (!pause) co_return called;
    co_await loop_.Until(loop_.Now() + *pause, cancel_);
  }
  if (!IsKey(response.key())) co_return absl::DataLossError("the agent has a malformed key.");
  AgentStatus status{.identity = trace::FromProto(response.identity()),
                     .version = response.version(),
                     .key = response.key(),
                     .instance = response.instance(),
                     .flight_recorder = RecorderOf(response)};
  if (status.instance.empty()) status.instance = absl::StrCat(status.identity.host, "/", status.key);
  for (const v1::SourceStatus& source : response.sources()) {
    status.sources.push_back({source.name(), source.available(), source.is_default(), source.detail()});
  }
  if (response.has_session()) status.session = FromProto(response.session());
  for (const v1::Neighbour& neighbour : response.neighbours()) {
    if (!IsKey(neighbour.key())) co_return absl::DataLossError("the agent named a neighbour with a malformed key.");
    status.neighbours.push_back({neighbour.key(), neighbour.pid()});
  }
  co_return status;
}

Task<absl::StatusOr<SessionInfo>> Calls::Start(std::string id, const SessionOptions& options,
                                               const Beginning& beginning) const {
  v1::StartRequest request;
  request.set_session_id(id);
  request.set_owner(trace::ToUtf8(options.owner));
  for (const std::string& source : options.sources) request.add_sources(trace::ToUtf8(source));
  request.set_buffer_bytes(options.buffer_bytes);
  request.set_duration_ns(absl::ToInt64Nanoseconds(options.duration));
  request.set_steps(options.steps);
  request.set_step_scope(trace::ToUtf8(options.step_scope));
  request.set_record_shapes(options.record_shapes);
  request.set_light(options.light);
  request.set_force(options.force);
  request.set_from_ring(options.from_ring);
  request.set_hold_ns(absl::ToInt64Nanoseconds(beginning.hold));
  request.set_start_unix_ns(beginning.start_unix_ns);
  ToProto(beginning.memo, *request.mutable_memo());
  v1::StartResponse response;
  const absl::Status status = co_await CallPatiently("Start", request, response);
  if (!status.ok()) co_return status;
  co_return FromProto(response.session());
}

Task<absl::StatusOr<SessionInfo>> Calls::Schedule(std::string id, const Beginning& beginning) const {
  v1::ScheduleRequest request;
  request.set_session_id(id);
  request.set_start_unix_ns(beginning.start_unix_ns);
  ToProto(beginning.memo, *request.mutable_memo());
  v1::ScheduleResponse response;
  const absl::Status status = co_await CallPatiently("Schedule", request, response);
  if (!status.ok()) co_return status;
  co_return FromProto(response.session());
}

Task<absl::StatusOr<trace::CaptureReport>> Calls::Stop(std::string id, absl::Duration wait,
                                                       std::stop_token finish_now) const {
  v1::StopRequest request;
  request.set_session_id(id);
  v1::StopResponse response;
  const absl::Time end = loop_.Now() + wait;
  const absl::Duration lateness = agent_.channel().timeout() / 2;
  // The wait may break many times on the way, as it does behind a proxy that cuts idle connections.
  for (Retry retry(agent_.channel().timeout()); wait > absl::ZeroDuration() && !finish_now.stop_requested();) {
    const absl::Time began = loop_.Now();
    const absl::Duration left = std::max(end - began, absl::ZeroDuration());
    request.set_wait_ns(absl::ToInt64Nanoseconds(left + lateness));
    const absl::Status status = co_await CallOnce(Method("Stop"), request, response, left, finish_now);
    if (status.ok()) co_return trace::FromProto(response.report());
    if (absl::IsCancelled(status)) break;
    if (loop_.Now() - began > Retry::kLongestPatience && loop_.Now() < end) retry.NoteProgress();
    const std::optional<absl::Duration> pause = absl::IsUnavailable(status) ? retry.Next(status) : std::nullopt;
    if (!pause) co_return status;
    co_await loop_.Until(loop_.Now() + *pause, cancel_);
  }
  request.clear_wait_ns();
  const absl::Status status = co_await CallPatiently("Stop", request, response);
  if (!status.ok()) co_return status;
  co_return trace::FromProto(response.report());
}

Task<absl::StatusOr<trace::Digest>> Calls::Summarize(std::string id) const {
  v1::SummarizeRequest request;
  request.set_session_id(id);
  v1::SummarizeResponse response;
  const absl::Status status = co_await CallPatiently("Summarize", request, response);
  if (!status.ok()) co_return status;
  co_return trace::FromProto(response.digest());
}

Task<absl::StatusOr<FlightRecorderState>> Calls::Configure(const FlightRecorderChange& change) const {
  v1::ConfigureRequest request;
  if (change.rules) {
    v1::ConfigureRequest::Rules& rules = *request.mutable_trigger_rules();
    for (const std::string& rule : *change.rules) rules.add_rules(trace::ToUtf8(rule));
  }
  if (change.before) request.set_trigger_before_ns(absl::ToInt64Nanoseconds(*change.before));
  if (change.after) request.set_trigger_after_ns(absl::ToInt64Nanoseconds(*change.after));
  if (change.interval) request.set_trigger_interval_ns(absl::ToInt64Nanoseconds(*change.interval));
  if (change.overhead_limit) request.set_overhead_limit(*change.overhead_limit);
  if (change.bytes) {
    const SessionOptions& what = change.what;
    v1::ConfigureRequest::FlightRecorder& ring = *request.mutable_flight_recorder();
    ring.set_bytes(*change.bytes);
    for (const std::string& source : what.sources) ring.add_sources(trace::ToUtf8(source));
    ring.set_step_scope(trace::ToUtf8(what.step_scope));
    ring.set_record_shapes(what.record_shapes);
    ring.set_light(what.light);
  }
  v1::ConfigureResponse response;
  const absl::Status status = co_await CallPatiently("Configure", request, response);
  if (!status.ok()) co_return status;
  if (change.changes_triggers() && !response.has_triggers())
    co_return absl::UnimplementedError("its agent is too old to have triggers or an overhead limit. Upgrade it.");
  co_return RecorderOf(response);
}

Task<absl::Status> Calls::Watch(const std::function<absl::Status(WatchReply)>& receive) const {
  grpc::ClientContext context;
  agent_.Address(context);
  const auto stream = Stub(agent_.channel().grpc()).PrepareCall(&context, Method("Watch"), loop_.queue());
  const absl::Duration silence = kHeartbeat + std::min(agent_.channel().timeout(), kLatestHeartbeat);
  const auto deadline = std::make_shared<absl::Time>(loop_.Now() + silence);
  const std::stop_source silent;
  loop_.Spawn(RaiseWhenDue(loop_, deadline, silent));
  const std::stop_callback on_cancel(cancel_, [&] { context.TryCancel(); });
  const std::stop_callback on_silence(silent.get_token(), [&] { context.TryCancel(); });

  Completion done;
  const v1::WatchRequest request;
  stream->StartCall(&done);
  bool open = co_await done;
  if (open) {
    stream->WriteLast(request, {}, &done);
    open = co_await done;
  }
  absl::Status refused;
  for (v1::WatchResponse response; open && refused.ok();) {
    stream->Read(&response, &done);
    open = co_await done;
    if (!open) break;
    *deadline = loop_.Now() + silence;
    const absl::StatusOr<WatchReply> reply = FromProto(response);
    refused = reply.ok() ? receive(*reply) : reply.status();
  }
  if (open) context.TryCancel();
  grpc::Status status;
  stream->Finish(&status, &done);
  co_await done;
  const bool fell_silent = !silent.request_stop();
  if (!refused.ok()) co_return refused;
  if (cancel_.stop_requested()) co_return absl::CancelledError("cancelled.");
  if (fell_silent) {
    co_return absl::DeadlineExceededError(
        absl::StrCat("it has been silent for ", absl::FormatDuration(silence), ". It may be frozen or out of reach."));
  }
  co_return status.ok() ? absl::UnavailableError("the agent ended the stream.") : agent_.channel().Explain(status);
}

Task<absl::Status> Calls::Release(std::string id) const {
  v1::ReleaseRequest request;
  request.set_session_id(id);
  v1::ReleaseResponse response;
  co_return co_await CallPatiently("Release", request, response);
}

Task<absl::StatusOr<ClockReading>> Calls::ReadClock(int pings) const {
  grpc::ClientContext context;
  agent_.Address(context);
  agent_.channel().SetDeadline(context);
  const auto stream = Stub(agent_.channel().grpc()).PrepareCall(&context, Method("ReadClock"), loop_.queue());
  const std::stop_callback on_cancel(cancel_, [&] { context.TryCancel(); });
  Completion written;
  Completion read;
  stream->StartCall(&written);
  bool open = co_await written;

  const v1::ReadClockRequest ping;
  v1::ReadClockResponse pong;
  std::optional<ClockReading> best;
  const absl::Time enough = loop_.Now() + kTimeForPings;
  for (int count = 0; open && count < pings && (count < kLeastPings || loop_.Now() < enough); ++count) {
    stream->Read(&pong, &read);
    const absl::Time sent = loop_.Now();
    stream->Write(ping, &written);
    open = co_await read;
    co_await written;
    if (!open || !IsTime(pong.unix_ns()) || !IsTime(pong.monotonic_ns())) continue;
    const int64_t half = absl::ToInt64Nanoseconds(read.time - sent) / 2 + 1;
    if (best && best->error_ns <= half) continue;
    best = {pong.unix_ns(), pong.monotonic_ns(), absl::ToUnixNanos(sent) + half - pong.unix_ns(), half};
  }
  if (open) {
    stream->WritesDone(&written);
    co_await written;
  }
  grpc::Status status;
  stream->Finish(&status, &read);
  co_await read;
  if (best) co_return *best;
  co_return status.ok() ? absl::DataLossError("the agent gave no valid time.") : agent_.channel().Explain(status);
}

// Ending a session that nobody will ever start is the only call that every version answers without effect.
Task<absl::Status> Calls::ProbeXprofServer() const {
  tensorflow::TerminateRequest request;
  request.set_session_id(NewSessionId());
  tensorflow::TerminateResponse response;
  co_return co_await CallOnce("/tensorflow.ProfilerService/Terminate", request, response, absl::ZeroDuration());
}

}  // namespace fleetprof::client
