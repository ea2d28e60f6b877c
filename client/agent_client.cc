#include "client/agent_client.h"

#include <pwd.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <random>

#include "absl/strings/ascii.h"
#include "absl/strings/str_cat.h"
#include "absl/time/clock.h"
#include "client/retry.h"
#include "grpcpp/completion_queue.h"
#include "local/settings.h"
#include "proto/agent.grpc.pb.h"
#include "trace/report_proto.h"
#include "trace/utf8.h"

namespace fleetprof::client {
namespace {

constexpr absl::Duration kPatienceAfterReset = absl::Seconds(2);

void Address(grpc::ClientContext& context, const std::string& relay_key) {
  if (!relay_key.empty()) context.AddMetadata("fleetprof-process", relay_key);
}

// A key goes back to the agent as metadata, and gRPC ends the process over any that is not printable.
bool IsKey(std::string_view key) { return !key.empty() && std::ranges::all_of(key, absl::ascii_isgraph); }

SessionInfo FromProto(const v1::Session& session) {
  return {.id = session.id(),
          .owner = session.owner(),
          .state = session.state() == v1::Session::STOPPED     ? SessionInfo::State::kStopped
                   : session.state() == v1::Session::RECORDING ? SessionInfo::State::kRecording
                                                               : SessionInfo::State::kStarting,
          .start_unix_ns = session.start_unix_ns(),
          .deadline_unix_ns = session.deadline_unix_ns()};
}

// Makes a call, and repeats it for a while if the connection breaks. One that is meant to last until `expected_end`
// gets that time as well, and may break many times on the way, as it does behind a proxy that cuts idle connections.
absl::Status CallPatiently(const Channel& channel, const std::string& relay_key,
                           absl::FunctionRef<grpc::Status(v1::Agent::Stub&, grpc::ClientContext&)> call,
                           absl::Time expected_end = absl::InfinitePast()) {
  v1::Agent::Stub stub(channel.grpc());
  Retry retry(channel.timeout());
  while (true) {
    grpc::ClientContext context;
    Address(context, relay_key);
    const absl::Time began = absl::Now();
    channel.SetDeadline(context, std::max(expected_end - began, absl::ZeroDuration()));
    const grpc::Status status = call(stub, context);
    if (status.ok()) return absl::OkStatus();
    absl::Status explained = channel.Explain(status);
    if (absl::Now() - began > Retry::kLongestPatience && absl::Now() < expected_end) retry.NoteProgress();
    if (!absl::IsUnavailable(explained) || !retry.Pause()) return explained;
  }
}

// A Collect call whose every step has the channel's timeout, which gRPC's blocking reader cannot offer.
class CollectStream {
 public:
  CollectStream(const Channel& channel, const std::string& relay_key, const v1::CollectRequest& request)
      : channel_(channel), stub_(channel.grpc()) {
    Address(context_, relay_key);
    reader_ = stub_.AsyncCollect(&context_, request, &queue_, this);
    open_ = Await();
  }

  bool Read(v1::CollectResponse& response) {
    if (!open_) return false;
    reader_->Read(&response, this);
    return open_ = Await();
  }

  // Must be called once. Cancels a stream that has not ended.
  absl::Status Finish() {
    if (open_) context_.TryCancel();
    grpc::Status status;
    reader_->Finish(&status, this);
    Await();
    queue_.Shutdown();
    void* tag = nullptr;
    for (bool ok = false; queue_.Next(&tag, &ok);) {
    }
    return channel_.Explain(stalled_ ? grpc::Status(grpc::DEADLINE_EXCEEDED, "") : status);
  }

 private:
  bool Await() {
    void* tag = nullptr;
    bool ok = false;
    const auto deadline = absl::ToChronoTime(absl::Now() + channel_.timeout());
    if (queue_.AsyncNext(&tag, &ok, deadline) == grpc::CompletionQueue::GOT_EVENT) return ok;
    stalled_ = true;
    context_.TryCancel();
    queue_.Next(&tag, &ok);
    return false;
  }

  const Channel& channel_;
  v1::Agent::Stub stub_;
  grpc::CompletionQueue queue_;
  grpc::ClientContext context_;
  std::unique_ptr<grpc::ClientAsyncReader<v1::CollectResponse>> reader_;
  bool open_ = false;
  bool stalled_ = false;
};

}  // namespace

absl::StatusOr<AgentStatus> AgentClient::GetStatus() const {
  v1::GetStatusResponse response;
  absl::Status called;
  // An agent whose host has closed its descriptors resets the first connection, and then listens anew. Nothing else
  // is worth a wait here, least of all an address where nobody listens.
  Retry retry(std::min(channel_.timeout(), kPatienceAfterReset));
  bool was_reset = false;
  do {
    grpc::ClientContext context;
    Address(context, relay_key_);
    channel_.SetDeadline(context);
    called = channel_.Explain(v1::Agent::Stub(channel_.grpc()).GetStatus(&context, {}, &response));
    was_reset |= IsConnectionBroken(called);
  } while (was_reset && absl::IsUnavailable(called) && retry.Pause());
  if (!called.ok()) return called;

  AgentStatus status{
      .identity = trace::FromProto(response.identity()), .version = response.version(), .key = response.key()};
  for (const v1::SourceStatus& source : response.sources()) {
    status.sources.push_back({source.name(), source.available(), source.is_default(), source.detail()});
  }
  if (response.has_session()) status.session = FromProto(response.session());
  for (const v1::Neighbour& neighbour : response.neighbours()) {
    if (!IsKey(neighbour.key())) return absl::DataLossError("the agent named a neighbour with a malformed key.");
    status.neighbours.push_back({neighbour.key(), neighbour.pid()});
  }
  return status;
}

absl::StatusOr<SessionInfo> AgentClient::Start(const std::string& session_id, const SessionOptions& options) const {
  v1::StartRequest request;
  request.set_session_id(session_id);
  request.set_owner(trace::ToUtf8(options.owner));
  for (const std::string& source : options.sources) request.add_sources(trace::ToUtf8(source));
  request.set_buffer_bytes(options.buffer_bytes);
  request.set_duration_ns(absl::ToInt64Nanoseconds(options.duration));
  request.set_steps(options.steps);
  request.set_step_scope(trace::ToUtf8(options.step_scope));
  request.set_record_shapes(options.record_shapes);
  request.set_light(options.light);
  request.set_force(options.force);
  v1::StartResponse response;
  absl::Status status = CallPatiently(channel_, relay_key_, [&](auto& stub, grpc::ClientContext& context) {
    return stub.Start(&context, request, &response);
  });
  if (!status.ok()) return status;
  return FromProto(response.session());
}

absl::StatusOr<trace::CaptureReport> AgentClient::Stop(const std::string& session_id, absl::Duration wait,
                                                       const std::stop_token& finish_now) const {
  v1::StopRequest request;
  request.set_session_id(session_id);
  v1::StopResponse response;
  if (wait > absl::ZeroDuration() && !finish_now.stop_requested()) {
    const absl::Time end = absl::Now() + wait;
    const absl::Duration lateness = channel_.timeout() / 2;
    const auto await_end = [&](auto& stub, grpc::ClientContext& context) {
      const absl::Duration left = std::max(end - absl::Now(), absl::ZeroDuration());
      request.set_wait_ns(absl::ToInt64Nanoseconds(left + lateness));
      const std::stop_callback cancel(finish_now, [&] { context.TryCancel(); });
      return stub.Stop(&context, request, &response);
    };
    absl::Status status = CallPatiently(channel_, relay_key_, await_end, end);
    if (status.ok()) return trace::FromProto(response.report());
    if (!absl::IsCancelled(status)) return status;
  }
  request.clear_wait_ns();
  absl::Status status = CallPatiently(channel_, relay_key_, [&](auto& stub, grpc::ClientContext& context) {
    return stub.Stop(&context, request, &response);
  });
  if (!status.ok()) return status;
  return trace::FromProto(response.report());
}

absl::Status AgentClient::Collect(const std::string& session_id, const Encoding& encoding, uint32_t part,
                                  uint64_t offset, absl::FunctionRef<absl::Status(const Piece&)> receive) const {
  v1::CollectRequest request;
  request.set_session_id(session_id);
  request.set_part(part);
  request.set_offset(offset);
  request.set_compression(encoding.compress ? v1::COMPRESSION_ZSTD : v1::COMPRESSION_NONE);
  request.mutable_time_base()->set_epoch_unix_ns(encoding.epoch_unix_ns);
  request.set_max_part_bytes(encoding.max_part_bytes);

  CollectStream stream(channel_, relay_key_, request);
  v1::CollectResponse response;
  absl::Status status;
  while (status.ok() && stream.Read(response)) {
    status = receive({.part_count = response.part_count(),
                      .part_bytes = response.part_bytes(),
                      .offset = response.offset(),
                      .data = response.data(),
                      .compressed = response.compression() != v1::COMPRESSION_NONE,
                      .crc32c = response.crc32c()});
  }
  status.Update(stream.Finish());
  return status;
}

absl::Status AgentClient::Release(const std::string& session_id) const {
  v1::ReleaseRequest request;
  request.set_session_id(session_id);
  v1::ReleaseResponse response;
  return CallPatiently(channel_, relay_key_, [&](auto& stub, grpc::ClientContext& context) {
    return stub.Release(&context, request, &response);
  });
}

std::string NewSessionId() {
  std::random_device random;
  return absl::StrCat(absl::Hex(random(), absl::kZeroPad8), absl::Hex(random(), absl::kZeroPad8));
}

std::string OwnerName() {
  std::array<char, 256> host{};
  gethostname(host.data(), host.size() - 1);
  std::array<char, 4096> strings{};
  passwd entry{};
  passwd* found = nullptr;
  getpwuid_r(getuid(), &entry, strings.data(), strings.size(), &found);
  const char* user = found != nullptr ? found->pw_name : local::GetVariable("USER");
  return absl::StrCat(user != nullptr ? user : absl::StrCat("uid", getuid()), "@", host.data());
}

}  // namespace fleetprof::client
