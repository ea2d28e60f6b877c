#include "service/server.h"

#include <unistd.h>

#include <chrono>

#include "grpcpp/ext/proto_server_reflection_plugin.h"
#include "grpcpp/health_check_service_interface.h"
#include "grpcpp/resource_quota.h"
#include "grpcpp/security/server_credentials.h"
#include "grpcpp/server_builder.h"
#include "proto/health.pb.h"
#include "service/agent_service.h"
#include "service/xprof_service.h"

namespace fleetprof::service {
namespace {

// Each call in progress has a thread, relayed ones too. Further calls are refused.
constexpr int kMaxThreads = 256;

// Requests are small, and their memory is the application's.
constexpr int kMaxRequestBytes = 256 * 1024;

// A client that vanishes without closing must not hold a thread, or through it a trace.
constexpr int kKeepaliveMs = 60'000;

}  // namespace

Server::Server(agent::Control& control, Neighbours neighbours)
    : neighbours_(std::move(neighbours)),
      agent_service_(MakeAgentService(control, neighbours_)),
      xprof_service_(MakeXprofService(control, neighbours_)) {
  grpc::EnableDefaultHealthCheckService(true);
  google::protobuf::LinkMessageReflection<grpc::health::v1::HealthCheckRequest>();
  grpc::reflection::InitProtoReflectionServerBuilderPlugin();
  grpc::ServerBuilder builder;
  builder.SetResourceQuota(grpc::ResourceQuota().SetMaxThreads(kMaxThreads));
  builder.SetMaxReceiveMessageSize(kMaxRequestBytes);
  builder.AddChannelArgument(GRPC_ARG_KEEPALIVE_TIME_MS, kKeepaliveMs);
  builder.RegisterService(agent_service_.get());
  builder.RegisterService(xprof_service_.get());
  builder.experimental().AddPassiveListener(grpc::InsecureServerCredentials(), listener_);
  server_ = builder.BuildAndStart();
  if (server_ == nullptr) return;
  for (const char* name : {"fleetprof.v1.Agent", "tensorflow.ProfilerService"}) {
    server_->GetHealthCheckService()->SetServingStatus(name, true);
  }
}

Server::~Server() {
  if (server_ != nullptr) server_->Shutdown(std::chrono::system_clock::now());
}

void Server::Serve(int fd) {
  if (server_ == nullptr || !listener_->AcceptConnectedFd(fd).ok()) close(fd);
}

}  // namespace fleetprof::service
