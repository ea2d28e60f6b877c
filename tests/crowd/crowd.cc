// Stands in for the agents of thousands of machines, which a benchmark of the client needs and one machine cannot hold.
//
//   crowd PORT AGENT_ADDRESS
//
// It answers at PORT on every address, so run it only in a network namespace of its own. Each address 127.X.Y.Z is one
// agent, with its own connection and session. All give the status, report and summary of one real agent's stopped
// session, and Collect is passed on to that agent. Every thousandth claims to be three times as slow.
#include <chrono>
#include <iostream>
#include <map>
#include <mutex>
#include <string>

#include "grpcpp/create_channel.h"
#include "grpcpp/security/credentials.h"
#include "grpcpp/security/server_credentials.h"
#include "grpcpp/server.h"
#include "grpcpp/server_builder.h"
#include "proto/agent.grpc.pb.h"

namespace fleetprof {
namespace {

using grpc::ServerContext;
using grpc::Status;

int64_t Now() { return std::chrono::nanoseconds(std::chrono::system_clock::now().time_since_epoch()).count(); }

class Crowd final : public v1::Agent::Service {
 public:
  explicit Crowd(const std::string& agent) : real_(grpc::CreateChannel(agent, grpc::InsecureChannelCredentials())) {}

  bool Learn() {
    grpc::ClientContext asking;
    grpc::ClientContext stopping;
    grpc::ClientContext summarizing;
    return real_.GetStatus(&asking, {}, &status_).ok() && real_.Stop(&stopping, {}, &stopped_).ok() &&
           real_.Summarize(&summarizing, {}, &summary_).ok();
  }

  Status GetStatus(ServerContext* call, const v1::GetStatusRequest*, v1::GetStatusResponse* response) override {
    const Member& member = MemberOf(*call);
    *response = status_;
    response->clear_session();
    response->set_instance(member.address);
    Identify(member, *response->mutable_identity());
    return {};
  }

  Status Start(ServerContext* call, const v1::StartRequest* request, v1::StartResponse* response) override {
    v1::Session& session = MemberOf(*call).session;
    session.set_id(request->session_id());
    session.set_state(v1::Session::HELD);
    *response->mutable_session() = session;
    return {};
  }

  Status Schedule(ServerContext* call, const v1::ScheduleRequest* request, v1::ScheduleResponse* response) override {
    v1::Session& session = MemberOf(*call).session;
    session.set_state(v1::Session::STARTING);
    session.set_start_unix_ns(std::max(request->start_unix_ns(), Now()));
    *session.mutable_memo() = request->memo();
    *response->mutable_session() = session;
    return {};
  }

  Status Stop(ServerContext* call, const v1::StopRequest*, v1::StopResponse* response) override {
    const Member& member = MemberOf(*call);
    *response = stopped_;
    v1::CaptureReport& report = *response->mutable_report();
    Identify(member, *report.mutable_identity());
    report.set_session_id(member.session.id());
    report.set_stop_unix_ns(member.session.start_unix_ns() + report.stop_unix_ns() - report.start_unix_ns());
    report.set_start_unix_ns(member.session.start_unix_ns());
    return {};
  }

  Status Summarize(ServerContext* call, const v1::SummarizeRequest*, v1::SummarizeResponse* response) override {
    *response = summary_;
    if (MemberOf(*call).rank % 1000 != 7) return {};
    for (v1::Digest::Name& name : *response->mutable_digest()->mutable_names()) name.set_self_ns(3 * name.self_ns());
    return {};
  }

  Status Collect(ServerContext*, const v1::CollectRequest* request,
                 grpc::ServerWriter<v1::CollectResponse>* stream) override {
    v1::CollectRequest onward = *request;
    onward.clear_session_id();
    onward.clear_time_base();
    grpc::ClientContext context;
    const auto reader = real_.Collect(&context, onward);
    for (v1::CollectResponse piece; reader->Read(&piece);) stream->Write(piece);
    return reader->Finish();
  }

  Status Release(ServerContext*, const v1::ReleaseRequest*, v1::ReleaseResponse*) override { return {}; }

  Status ReadClock(ServerContext*,
                   grpc::ServerReaderWriter<v1::ReadClockResponse, v1::ReadClockRequest>* stream) override {
    v1::ReadClockResponse pong;
    for (v1::ReadClockRequest ping; stream->Read(&ping); stream->Write(pong)) {
      pong.set_unix_ns(Now());
      pong.set_monotonic_ns(pong.unix_ns());
    }
    return {};
  }

 private:
  // A client has one call to each at a time.
  struct Member {
    std::string address;
    int64_t rank = 0;
    v1::Session session;
  };

  static void Identify(const Member& member, v1::Identity& identity) {
    identity.set_host("host" + std::to_string(member.rank));
    identity.set_rank(member.rank);
  }

  Member& MemberOf(const ServerContext& call) {
    const std::string address(call.ExperimentalGetAuthority().data(), call.ExperimentalGetAuthority().size());
    const std::lock_guard lock(mutex_);
    return members_.try_emplace(address, Member{address, std::ssize(members_)}).first->second;
  }

  v1::Agent::Stub real_;
  v1::GetStatusResponse status_;
  v1::StopResponse stopped_;
  v1::SummarizeResponse summary_;
  std::mutex mutex_;
  std::map<std::string, Member> members_;
};

}  // namespace
}  // namespace fleetprof

int main(int argc, char** argv) {
  if (argc != 3) return 2;
  fleetprof::Crowd crowd(argv[2]);
  if (!crowd.Learn()) return 1;
  grpc::ServerBuilder builder;
  builder.AddListeningPort(std::string("0.0.0.0:") + argv[1], grpc::InsecureServerCredentials());
  builder.SetSyncServerOption(grpc::ServerBuilder::MAX_POLLERS, 32);
  const auto server = builder.RegisterService(&crowd).BuildAndStart();
  if (server == nullptr) return 1;
  std::cout << "ready\n" << std::flush;
  std::cin.get();
  std::_Exit(0);
}
