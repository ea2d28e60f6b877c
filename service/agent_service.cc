#include "service/agent_service.h"

#include <zstd.h>

#include <algorithm>
#include <chrono>
#include <map>
#include <mutex>
#include <random>
#include <thread>

#include "absl/strings/str_cat.h"
#include "local/version.h"
#include "proto/agent.grpc.pb.h"
#include "service/agent_messages.h"
#include "service/call_status.h"
#include "service/waiting.h"
#include "trace/checksum.h"
#include "trace/report_proto.h"
#include "trace/utf8.h"

namespace fleetprof::service {
namespace {

using grpc::ServerContext;
using Stub = v1::Agent::Stub;
using ClockStream = grpc::ServerReaderWriter<v1::ReadClockResponse, v1::ReadClockRequest>;

std::string NewInstance() {
  std::random_device random;
  return absl::StrCat(absl::Hex(random(), absl::kZeroPad8), absl::Hex(random(), absl::kZeroPad8),
                      absl::Hex(random(), absl::kZeroPad8));
}

template <typename Clock>
int64_t Nanos() {
  return std::chrono::nanoseconds(Clock::now().time_since_epoch()).count();
}

constexpr uint64_t kLeastBytesPerSecond = 4096;

// Sends the pieces of one part.
class PieceSender {
 public:
  PieceSender(const v1::CollectRequest& request, const agent::ExportPlan& bytes,
              grpc::ServerWriter<v1::CollectResponse>& stream)
      : zstd_(request.compression() == v1::COMPRESSION_ZSTD ? ZSTD_createCCtx() : nullptr, ZSTD_freeCCtx),
        stream_(stream),
        bytes_per_second_(request.bytes_per_second()) {
    piece_.set_part_count(bytes.part_count());
    piece_.set_part_bytes(bytes.part_bytes(request.part()));
    piece_.set_offset(request.offset());
  }

  absl::Status Send(std::string_view data) {
    // Under a cap, a piece takes a tenth of a second at most. So there is no burst, and a client that goes is noticed.
    const uint64_t most = bytes_per_second_ != 0 ? bytes_per_second_ / 10 : data.size();
    absl::Status status;
    do {
      status = SendPiece(data.substr(0, most));
      data.remove_prefix(std::min(most, data.size()));
    } while (status.ok() && !data.empty());
    return status;
  }

 private:
  absl::Status SendPiece(std::string_view data) {
    piece_.set_crc32c(trace::Crc32c(data));
    const bool compressed = Compress(data);
    piece_.set_compression(compressed ? v1::COMPRESSION_ZSTD : v1::COMPRESSION_NONE);
    if (!compressed) piece_.mutable_data()->assign(data);
    if (bytes_per_second_ != 0) AwaitTurn(piece_.data().size());
    if (!stream_.Write(piece_)) return absl::CancelledError("the client has gone");
    piece_.set_offset(piece_.offset() + data.size());
    return absl::OkStatus();
  }

  // A piece is paid for before it is sent, or many short streams would pass the cap. Time spent encoding counts.
  void AwaitTurn(uint64_t bytes) {
    const std::chrono::nanoseconds price(bytes * 1'000'000'000 / bytes_per_second_);
    paid_until_ = std::max(paid_until_ + price, std::chrono::steady_clock::now());
    std::this_thread::sleep_until(paid_until_);
  }

  bool Compress(std::string_view data) {
    if (zstd_ == nullptr || data.empty()) return false;
    std::string& frame = *piece_.mutable_data();
    frame.resize(ZSTD_compressBound(data.size()));
    const size_t size = ZSTD_compressCCtx(zstd_.get(), frame.data(), frame.size(), data.data(), data.size(), 1);
    if (ZSTD_isError(size) != 0) return false;
    frame.resize(size);
    return true;
  }

  std::unique_ptr<ZSTD_CCtx, decltype(&ZSTD_freeCCtx)> zstd_;
  grpc::ServerWriter<v1::CollectResponse>& stream_;
  const uint64_t bytes_per_second_;
  std::chrono::steady_clock::time_point paid_until_ = std::chrono::steady_clock::now();
  v1::CollectResponse piece_;
};

// Keeps a connection to each neighbour, since making one costs both sides more than most calls do. Thread-safe.
class Relays {
 public:
  std::shared_ptr<grpc::Channel> Keep(const std::string& key, const std::shared_ptr<grpc::Channel>& fresh) {
    const std::lock_guard lock(mutex_);
    return channels_.try_emplace(key, fresh).first->second;
  }

  // A channel that has failed would make the next call wait.
  void Forget(const std::string& key) {
    const std::lock_guard lock(mutex_);
    channels_.erase(key);
  }

  void KeepOnly(const std::vector<local::Registration>& living) {
    const std::lock_guard lock(mutex_);
    std::erase_if(channels_, [&](const auto& entry) {
      return std::ranges::find(living, entry.first, &local::Registration::key) == living.end();
    });
  }

 private:
  std::mutex mutex_;
  std::map<std::string, std::shared_ptr<grpc::Channel>> channels_;
};

class AgentService final : public v1::Agent::Service {
 public:
  AgentService(agent::Control& control, const Neighbours& neighbours) : control_(control), neighbours_(neighbours) {}

  grpc::Status GetStatus(ServerContext* call, const v1::GetStatusRequest* request,
                         v1::GetStatusResponse* response) override {
    return Unary(*call, &Stub::GetStatus, *request, response, [&] {
      const agent::AgentStatus status = control_.Status();
      trace::ToProto(status.identity, response->mutable_identity());
      response->set_version(kVersion);
      response->set_key(neighbours_.own_key());
      response->set_instance(instance_);
      for (const agent::SourceStatus& source : status.sources) {
        v1::SourceStatus* const message = response->add_sources();
        message->set_name(source.name);
        message->set_available(source.available);
        message->set_detail(trace::ToUtf8(source.detail));
        message->set_is_default(source.is_default);
      }
      TellOfFlightRecorder(status, response);
      if (status.session) ToProto(*status.session, response->mutable_session());
      const std::vector<local::Registration> neighbours = neighbours_.List();
      relays_.KeepOnly(neighbours);
      for (const local::Registration& neighbour : neighbours) {
        v1::Neighbour* const message = response->add_neighbours();
        message->set_key(trace::ToUtf8(neighbour.key));
        message->set_pid(neighbour.pid);
      }
      return absl::OkStatus();
    });
  }

  grpc::Status Start(ServerContext* call, const v1::StartRequest* request, v1::StartResponse* response) override {
    return Unary(*call, &Stub::Start, *request, response, [&] {
      const absl::StatusOr<agent::SessionInfo> session =
          control_.Start({.id = request->session_id(),
                          .owner = request->owner(),
                          .sources = {request->sources().begin(), request->sources().end()},
                          .buffer_bytes = request->buffer_bytes(),
                          .duration_ns = request->duration_ns(),
                          .start_unix_ns = request->start_unix_ns(),
                          .steps = request->steps(),
                          .step_scope = request->step_scope(),
                          .record_shapes = request->record_shapes(),
                          .light = request->light(),
                          .force = request->force(),
                          .from_ring = request->from_ring(),
                          .hold_ns = request->hold_ns(),
                          .memo = request->memo().SerializeAsString()});
      if (session.ok()) ToProto(*session, response->mutable_session());
      return session.status();
    });
  }

  grpc::Status Schedule(ServerContext* call, const v1::ScheduleRequest* request,
                        v1::ScheduleResponse* response) override {
    return Unary(*call, &Stub::Schedule, *request, response, [&] {
      const absl::StatusOr<agent::SessionInfo> session =
          control_.Schedule(request->session_id(), request->start_unix_ns(), request->memo().SerializeAsString());
      if (session.ok()) ToProto(*session, response->mutable_session());
      return session.status();
    });
  }

  grpc::Status Stop(ServerContext* call, const v1::StopRequest* request, v1::StopResponse* response) override {
    return Unary(*call, &Stub::Stop, *request, response, [&] {
      const absl::StatusOr<std::string> id = WaitForStop(control_, *call, request->session_id(), request->wait_ns());
      if (!id.ok()) return id.status();
      const absl::StatusOr<trace::CaptureReport> report = control_.Stop(*id);
      if (report.ok()) trace::ToProto(*report, response->mutable_report());
      return report.status();
    });
  }

  grpc::Status Summarize(ServerContext* call, const v1::SummarizeRequest* request,
                         v1::SummarizeResponse* response) override {
    return Unary(*call, &Stub::Summarize, *request, response, [&] {
      const absl::StatusOr<trace::Digest> digest = control_.Summarize(request->session_id());
      if (digest.ok()) trace::ToProto(*digest, response->mutable_digest());
      return digest.status();
    });
  }

  grpc::Status Configure(ServerContext* call, const v1::ConfigureRequest* request,
                         v1::ConfigureResponse* response) override {
    return Unary(*call, &Stub::Configure, *request, response, [&] {
      absl::Status status = control_.Configure(FromProto(*request));
      if (status.ok()) TellOfFlightRecorder(control_.Status(), response);
      return status;
    });
  }

  grpc::Status Release(ServerContext* call, const v1::ReleaseRequest* request, v1::ReleaseResponse* response) override {
    return Unary(*call, &Stub::Release, *request, response, [&] { return control_.Release(request->session_id()); });
  }

  grpc::Status Collect(ServerContext* call, const v1::CollectRequest* request,
                       grpc::ServerWriter<v1::CollectResponse>* stream) override {
    return Stream(*call, &Stub::Collect, *request, *stream, [&] { return SendPart(*request, *stream); });
  }

  grpc::Status Watch(ServerContext* call, const v1::WatchRequest* request,
                     grpc::ServerWriter<v1::WatchResponse>* stream) override {
    return Stream(*call, &Stub::Watch, *request, *stream, [&] { return SendTriggers(*call, *stream); });
  }

  grpc::Status ReadClock(ServerContext* call, ClockStream* stream) override {
    v1::ReadClockRequest ping;
    v1::ReadClockResponse pong;
    const auto relay = [&](Stub& stub, grpc::ClientContext& context) {
      const auto onward = stub.ReadClock(&context);
      while (stream->Read(&ping) && onward->Write(ping) && onward->Read(&pong) && stream->Write(pong)) {
      }
      onward->WritesDone();
      return onward->Finish();
    };
    return Route(*call, relay, [&] {
      while (stream->Read(&ping)) {
        pong.set_unix_ns(Nanos<std::chrono::system_clock>());
        pong.set_monotonic_ns(Nanos<std::chrono::steady_clock>());
        if (!stream->Write(pong)) break;
      }
      return absl::OkStatus();
    });
  }

 private:
  template <typename Relay, typename Answer>
  grpc::Status Route(const ServerContext& call, Relay relay, Answer answer) const {
    return Handle([&] {
      const absl::StatusOr<std::optional<local::Registration>> addressee = neighbours_.Addressee(call);
      if (!addressee.ok()) return ToGrpc(addressee.status());
      if (!addressee->has_value()) return ToGrpc(answer());
      const Hop hop(**addressee, call);
      Stub stub(relays_.Keep((*addressee)->key, hop.channel));
      grpc::Status status = relay(stub, *hop.context);
      if (status.error_code() == grpc::UNAVAILABLE) relays_.Forget((*addressee)->key);
      return status;
    });
  }

  template <typename Method, typename Request, typename Response, typename Answer>
  grpc::Status Unary(const ServerContext& call, Method method, const Request& request, Response* response,
                     Answer answer) const {
    return Route(
        call, [&](Stub& stub, grpc::ClientContext& context) { return (stub.*method)(&context, request, response); },
        answer);
  }

  template <typename Method, typename Request, typename Response, typename Answer>
  grpc::Status Stream(const ServerContext& call, Method method, const Request& request,
                      grpc::ServerWriter<Response>& stream, Answer answer) const {
    const auto relay = [&](Stub& stub, grpc::ClientContext& context) {
      const auto reader = (stub.*method)(&context, request);
      for (Response piece; reader->Read(&piece);) {
        if (!stream.Write(piece)) context.TryCancel();
      }
      return reader->Finish();
    };
    return Route(call, relay, answer);
  }

  absl::Status SendTriggers(const ServerContext& call, grpc::ServerWriter<v1::WatchResponse>& stream) {
    constexpr int64_t kCancelPollNs = 500'000'000;
    constexpr std::chrono::seconds kHeartbeat(4);
    std::optional<uint64_t> cursor;
    for (std::chrono::steady_clock::time_point due; !call.IsCancelled();) {
      const agent::TriggerNews news = control_.Watch(cursor, kCancelPollNs);
      cursor = news.cursor;
      if (news.triggers.empty() && std::chrono::steady_clock::now() < due) continue;
      due = std::chrono::steady_clock::now() + kHeartbeat;
      v1::WatchResponse response;
      for (const trace::Trigger& trigger : news.triggers) trace::ToProto(trigger, response.add_triggers());
      ToProto(news.status, response.mutable_status());
      trace::ToProto(control_.Identity(), response.mutable_identity());
      response.set_instance(instance_);
      response.set_unix_ns(Nanos<std::chrono::system_clock>());
      if (!stream.Write(response)) break;
    }
    return absl::CancelledError("the client has gone");
  }

  absl::Status SendPart(const v1::CollectRequest& request, grpc::ServerWriter<v1::CollectResponse>& stream) {
    if (request.bytes_per_second() != 0 && request.bytes_per_second() < kLeastBytesPerSecond) {
      return absl::InvalidArgumentError(absl::StrCat("bytes_per_second must be at least ", kLeastBytesPerSecond));
    }
    const v1::TimeBase& base = request.time_base();
    const absl::StatusOr<std::shared_ptr<const agent::ExportPlan>> bytes = control_.Collect(
        request.session_id(), {.epoch_unix_ns = base.epoch_unix_ns(),
                               .offset_ns = base.offset_ns(),
                               .drift_ppb = base.drift_ppb(),
                               .max_part_bytes = request.max_part_bytes(),
                               .error_ns = base.has_error_ns() ? std::optional(base.error_ns()) : std::nullopt,
                               .labels = {request.labels().begin(), request.labels().end()}});
    if (!bytes.ok()) return bytes.status();
    PieceSender sender(request, **bytes, stream);
    absl::Status status =
        (*bytes)->Write(request.part(), request.offset(), [&](std::string_view data) { return sender.Send(data); });
    return status.ok() && request.offset() == (*bytes)->part_bytes(request.part()) ? sender.Send("") : status;
  }

  agent::Control& control_;
  const Neighbours& neighbours_;
  mutable Relays relays_;
  const std::string instance_ = NewInstance();
};

}  // namespace

std::unique_ptr<grpc::Service> MakeAgentService(agent::Control& control, const Neighbours& neighbours) {
  return std::make_unique<AgentService>(control, neighbours);
}

}  // namespace fleetprof::service
