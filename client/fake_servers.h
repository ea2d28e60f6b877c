// For tests: servers that speak the two protocols over real sockets, and misbehave in ways that real ones rarely do.
#ifndef FLEETPROF_CLIENT_FAKE_SERVERS_H_
#define FLEETPROF_CLIENT_FAKE_SERVERS_H_

#include <chrono>
#include <filesystem>
#include <fstream>
#include <functional>
#include <memory>
#include <mutex>
#include <string>
#include <thread>
#include <vector>

#include "absl/crc/crc32c.h"
#include "grpcpp/security/server_credentials.h"
#include "grpcpp/server.h"
#include "grpcpp/server_builder.h"
#include "proto/agent.grpc.pb.h"
#include "proto/profiler_service.grpc.pb.h"
#include "trace/report_proto.h"
#include "zstd.h"

namespace fleetprof::client {

// Serves on a free loopback port while it exists.
class FakeServer {
 public:
  explicit FakeServer(grpc::Service& service) {
    grpc::ServerBuilder builder;
    builder.AddListeningPort("127.0.0.1:0", grpc::InsecureServerCredentials(), &port_);
    server_ = builder.RegisterService(&service).BuildAndStart();
  }
  FakeServer(const FakeServer&) = delete;
  FakeServer& operator=(const FakeServer&) = delete;
  ~FakeServer() { server_->Shutdown(std::chrono::system_clock::now()); }

  std::string address() const { return "127.0.0.1:" + std::to_string(port_); }

 private:
  int port_ = 0;
  std::unique_ptr<grpc::Server> server_;
};

// Returns when the client gives up.
inline grpc::Status Freeze(grpc::ServerContext* context) {
  while (!context->IsCancelled()) std::this_thread::sleep_for(std::chrono::milliseconds(1));
  return grpc::Status::CANCELLED;
}

struct FakeProcess {
  int64_t pid = 1;
  std::vector<std::string> parts = {"0123456789"};  // Sent in pieces of four bytes.
  uint64_t events = 10;
  int64_t clock_ahead_ns = 0;
  bool ends_by_itself = true;
  // Sees each piece before it is sent, and may change it. An error ends the stream in its place.
  std::function<grpc::Status(grpc::ServerContext*, v1::CollectResponse&)> on_piece;
  // Sees each call of Start, Schedule, Stop and Release first. An error is the reply.
  std::function<grpc::Status(grpc::ServerContext*, const std::string& method)> on_call;

  std::vector<v1::StartRequest> starts;
  std::vector<v1::CollectRequest> collects;
  v1::Session session;
  bool released = false;
};

// The first process owns the address, and the others are its neighbours.
class FakeAgent final : public v1::Agent::Service {
 public:
  FakeProcess& operator[](size_t index) { return processes_[index]; }

  explicit FakeAgent(std::vector<FakeProcess> processes = {{}}) : processes_(std::move(processes)) {}

  grpc::Status GetStatus(grpc::ServerContext* context, const v1::GetStatusRequest*,
                         v1::GetStatusResponse* response) override {
    const FakeProcess& process = Addressee(context);
    trace::ToProto(trace::Identity{.host = "fake", .pid = process.pid}, response->mutable_identity());
    response->set_key(std::to_string(process.pid));
    if (!process.session.id().empty() && !process.released) *response->mutable_session() = process.session;
    for (const FakeProcess& other : processes_) {
      if (&other == &process) continue;
      v1::Neighbour* neighbour = response->add_neighbours();
      neighbour->set_key(std::to_string(other.pid));
      neighbour->set_pid(other.pid);
    }
    return {};
  }

  grpc::Status Start(grpc::ServerContext* context, const v1::StartRequest* request,
                     v1::StartResponse* response) override {
    FakeProcess& process = Addressee(context);
    process.starts.push_back(*request);
    if (grpc::Status fault = Fault(process, context, "Start"); !fault.ok()) return fault;
    process.session.set_id(request->session_id());
    process.session.set_owner(request->owner());
    process.session.set_state(request->hold_ns() != 0 ? v1::Session::HELD : v1::Session::RECORDING);
    process.session.set_start_unix_ns(std::max(request->start_unix_ns(), Now(process)));
    *process.session.mutable_memo() = request->memo();
    *response->mutable_session() = process.session;
    return {};
  }

  grpc::Status Schedule(grpc::ServerContext* context, const v1::ScheduleRequest* request,
                        v1::ScheduleResponse* response) override {
    FakeProcess& process = Addressee(context);
    if (grpc::Status fault = Fault(process, context, "Schedule"); !fault.ok()) return fault;
    process.session.set_state(v1::Session::RECORDING);
    process.session.set_start_unix_ns(request->start_unix_ns());
    *process.session.mutable_memo() = request->memo();
    *response->mutable_session() = process.session;
    return {};
  }

  grpc::Status ReadClock(grpc::ServerContext* context,
                         grpc::ServerReaderWriter<v1::ReadClockResponse, v1::ReadClockRequest>* stream) override {
    v1::ReadClockResponse pong;
    for (v1::ReadClockRequest ping; stream->Read(&ping); stream->Write(pong)) {
      pong.set_unix_ns(Now(Addressee(context)));
      pong.set_monotonic_ns(pong.unix_ns());
    }
    return {};
  }

  grpc::Status Stop(grpc::ServerContext* context, const v1::StopRequest* request, v1::StopResponse* response) override {
    FakeProcess& process = Addressee(context);
    if (grpc::Status fault = Fault(process, context, "Stop"); !fault.ok()) return fault;
    if (request->wait_ns() > 0 && !process.ends_by_itself) return Freeze(context);
    process.session.set_state(v1::Session::STOPPED);
    const uint32_t steps = request->wait_ns() > 0 ? process.starts.back().steps() : 0;
    trace::ToProto({.identity = {.host = "fake", .pid = process.pid},
                    .start_unix_ns = process.session.start_unix_ns(),
                    .stop_unix_ns = process.session.start_unix_ns(),
                    .stop_reason = steps > 0                ? "steps"
                                   : request->wait_ns() > 0 ? "duration"
                                                            : "request",
                    .sources = {{.name = "annotations", .counts = {.delivered = process.events}}},
                    .steps = {.count = steps}},
                   response->mutable_report());
    return {};
  }

  grpc::Status Collect(grpc::ServerContext* context, const v1::CollectRequest* request,
                       grpc::ServerWriter<v1::CollectResponse>* stream) override {
    // A stream that the client has abandoned may still be here when the next one comes.
    const std::lock_guard one_at_a_time(collecting_);
    FakeProcess& process = Addressee(context);
    process.collects.push_back(*request);
    const std::string& part = process.parts.at(request->part());
    for (uint64_t offset = request->offset(); offset < part.size(); offset += 4) {
      const std::string plain = part.substr(offset, 4);
      v1::CollectResponse piece;
      piece.set_part_count(process.parts.size());
      piece.set_part_bytes(part.size());
      piece.set_offset(offset);
      piece.set_crc32c(static_cast<uint32_t>(absl::ComputeCrc32c(plain)));
      piece.set_compression(request->compression());
      piece.set_data(request->compression() == v1::COMPRESSION_ZSTD ? Compress(plain) : plain);
      if (grpc::Status fault = process.on_piece ? process.on_piece(context, piece) : grpc::Status(); !fault.ok()) {
        return fault;
      }
      stream->Write(piece);
    }
    return {};
  }

  grpc::Status Release(grpc::ServerContext* context, const v1::ReleaseRequest*, v1::ReleaseResponse*) override {
    FakeProcess& process = Addressee(context);
    grpc::Status fault = Fault(process, context, "Release");
    process.released = fault.ok();
    return fault;
  }

 private:
  static int64_t Now(const FakeProcess& process) {
    return std::chrono::nanoseconds(std::chrono::system_clock::now().time_since_epoch()).count() +
           process.clock_ahead_ns;
  }

  static grpc::Status Fault(FakeProcess& process, grpc::ServerContext* context, const std::string& method) {
    return process.on_call ? process.on_call(context, method) : grpc::Status();
  }

  static std::string Compress(const std::string& plain) {
    std::string frame(ZSTD_compressBound(plain.size()), '\0');
    frame.resize(ZSTD_compress(frame.data(), frame.size(), plain.data(), plain.size(), 1));
    return frame;
  }

  FakeProcess& Addressee(grpc::ServerContext* context) {
    const auto key = context->client_metadata().find("fleetprof-process");
    for (FakeProcess& process : processes_) {
      if (key != context->client_metadata().end() && key->second == std::to_string(process.pid)) return process;
    }
    return processes_.front();
  }

  std::vector<FakeProcess> processes_;
  std::mutex collecting_;
};

class FakeXprof final : public tensorflow::ProfilerService::Service {
 public:
  enum class Delivery : uint8_t { kInReply, kOnSharedDisk, kOnItsOwnDisk };

  FakeXprof(Delivery delivery, std::string xspace) : delivery_(delivery), xspace_(std::move(xspace)) {}

  grpc::Status Profile(grpc::ServerContext*, const tensorflow::ProfileRequest* request,
                       tensorflow::ProfileResponse* response) override {
    if (delivery_ == Delivery::kInReply && request->emit_xspace()) response->set_xspace(xspace_);
    if (delivery_ == Delivery::kOnSharedDisk) {
      const auto folder = std::filesystem::path(request->repository_root()) / request->session_id();
      std::filesystem::create_directories(folder);
      std::ofstream(folder / (request->host_name() + ".xplane.pb")) << xspace_;
    }
    return {};
  }

  grpc::Status Terminate(grpc::ServerContext*, const tensorflow::TerminateRequest*,
                         tensorflow::TerminateResponse*) override {
    return {};
  }

 private:
  Delivery delivery_;
  std::string xspace_;
};

}  // namespace fleetprof::client

#endif  // FLEETPROF_CLIENT_FAKE_SERVERS_H_
