#include "service/server.h"

#include <unistd.h>

#include <atomic>
#include <chrono>
#include <span>

#include "agent/out_of_memory/status.h"
#include "grpc/credentials.h"
#include "grpc/grpc_security.h"
#include "grpcpp/ext/proto_server_reflection_plugin.h"
#include "grpcpp/health_check_service_interface.h"
#include "grpcpp/resource_quota.h"
#include "grpcpp/security/server_credentials.h"
#include "grpcpp/server_builder.h"
#include "grpcpp/support/server_interceptor.h"
#include "proto/health.pb.h"
#include "service/agent_service.h"
#include "service/xprof_service.h"

namespace fleetprof::service {
namespace {

namespace experimental = grpc::experimental;

// A client that vanishes without closing must not hold a thread, or through it a trace.
constexpr int kKeepaliveMs = 60'000;
constexpr int kHandshakeMs = 20'000;

// A client is then asked to make its further calls on a new connection, and so shows its renewed certificate before the
// old one expires. Calls in progress go on.
constexpr int kConnectionAgeMs = 600'000;

// Has room for a relayed caller's certificates.
constexpr int kMaxMetadataBytes = 32 << 10;

// gRPC orders its threads' checks after a server's construction and before its end, but in code that ThreadSanitizer
// cannot see. Each side calls this to show it the same order.
void ShowOrder() {
  static std::atomic<unsigned> order;
  order.fetch_add(1, std::memory_order_acq_rel);
}

// Credentials that check each call as soon as its metadata is there. gRPC's C++ classes can do that only with TLS.
class Checkpoint final : public grpc::ServerCredentials {
 public:
  using Check = std::function<absl::Status(const CallMetadata&, ConnectionProperty)>;

  Checkpoint(grpc_server_credentials* transport, Check check) : ServerCredentials(transport) {
    const auto destroy = [](void* state) {
      ShowOrder();
      delete static_cast<Check*>(state);
    };
    grpc_server_credentials_set_auth_metadata_processor(transport, {Process, destroy, new Check(std::move(check))});
  }  // NOLINT(clang-analyzer-cplusplus.NewDeleteLeaks): gRPC calls `destroy`.

 private:
  static void Process(void* check, grpc_auth_context* connection, const grpc_metadata* entries, size_t count,
                      grpc_process_auth_metadata_done_cb done, void* call) {
    ShowOrder();
    const absl::Status status = agent::OrOutOfMemory([&] {
      CallMetadata metadata;
      for (const grpc_metadata& entry : std::span(entries, count)) {
        metadata.emplace(grpc::StringRefFromSlice(&entry.key), grpc::StringRefFromSlice(&entry.value));
      }
      return (*static_cast<Check*>(check))(metadata, [&](const char* name) {
        grpc_auth_property_iterator all = grpc_auth_context_find_properties_by_name(connection, name);
        const grpc_auth_property* const first = grpc_auth_property_iterator_next(&all);
        return first != nullptr ? std::string(first->value, first->value_length) : "";
      });
    });
    ShowOrder();
    std::string message;
    const bool has_message = agent::Survives([&] { message = status.message(); });
    done(call, nullptr, 0, nullptr, 0, static_cast<grpc_status_code>(status.code()),
         has_message ? message.c_str() : agent::kOutOfMemory);
  }
};

// A Checkpoint is not told the peer's address. This is, for each call that has passed one.
class AdmissionNotes final : public experimental::ServerInterceptorFactoryInterface {
 public:
  explicit AdmissionNotes(Connections& connections) : connections_(connections) {}

  experimental::Interceptor* CreateServerInterceptor(experimental::ServerRpcInfo* call) override {
    return new Note(connections_, *call->server_context());
  }

 private:
  // The context has no peer yet when this is made.
  struct Note final : experimental::Interceptor {
    Note(Connections& connections, const grpc::ServerContextBase& call) : connections(connections), call(call) {}

    void Intercept(experimental::InterceptorBatchMethods* batch) override {
      if (batch->QueryInterceptionHookPoint(experimental::InterceptionHookPoints::POST_RECV_INITIAL_METADATA)) {
        agent::Survives([&] { connections.NoteAdmitted(call.peer()); });
      }
      batch->Proceed();
    }

    Connections& connections;
    const grpc::ServerContextBase& call;
  };

  Connections& connections_;
};

// A request's memory is the application's, and so are the threads.
void SetLimits(const local::Limits& limits, grpc::ServerBuilder& builder) {
  const auto calls = static_cast<int>(limits.max_calls);
  // Each call in progress has a thread, relayed ones too, and one more thread refuses the rest.
  builder.SetResourceQuota(grpc::ResourceQuota().SetMaxThreads(calls + 1));
  builder.AddChannelArgument(GRPC_ARG_MAX_CONCURRENT_STREAMS, 2 * calls);
  builder.SetMaxReceiveMessageSize(static_cast<int>(limits.max_request));
  builder.SetCompressionAlgorithmSupportStatus(GRPC_COMPRESS_DEFLATE, false);
  builder.SetCompressionAlgorithmSupportStatus(GRPC_COMPRESS_GZIP, false);
  builder.AddChannelArgument(GRPC_ARG_MAX_METADATA_SIZE, kMaxMetadataBytes);
  builder.AddChannelArgument(GRPC_ARG_ABSOLUTE_MAX_METADATA_SIZE, kMaxMetadataBytes);
  // Without the probe, a stream's window stays at 64 KiB, however fast its sender is.
  builder.AddChannelArgument(GRPC_ARG_HTTP2_BDP_PROBE, 0);
  builder.AddChannelArgument(GRPC_ARG_KEEPALIVE_TIME_MS, kKeepaliveMs);
  builder.AddChannelArgument(GRPC_ARG_SERVER_HANDSHAKE_TIMEOUT_MS, kHandshakeMs);
  builder.AddChannelArgument(GRPC_ARG_MAX_CONNECTION_AGE_MS, kConnectionAgeMs);
}

grpc_server_credentials* Plaintext() { return grpc_insecure_server_credentials_create(); }

grpc_server_credentials* Tls(const local::TlsFiles& files, bool mutual) {
  auto options = experimental::TlsServerCredentialsOptions::Create(files.provider());
  options->set_min_tls_version(grpc_tls_version::TLS1_2);
  if (mutual) {
    options->set_root_certificate_provider(files.provider());
    options->set_cert_request_type(GRPC_SSL_REQUEST_AND_REQUIRE_CLIENT_CERTIFICATE_AND_VERIFY);
  }
  return grpc_tls_server_credentials_create(options->c_credentials_options());
}

}  // namespace

Server::Server(agent::Control& control, Neighbours neighbours, Warn warn)
    : access_(control.settings().access),
      neighbours_(std::move(neighbours)),
      gate_(access_, std::move(warn)),
      tls_files_(access_.tls_cert, access_.tls_key, access_.tls_ca),
      local_connections_(control.settings().limits.max_connections),
      port_connections_(control.settings().limits.max_connections),
      agent_service_(MakeAgentService(control, neighbours_)),
      xprof_service_(MakeXprofService(control, neighbours_)) {
  grpc::EnableDefaultHealthCheckService(true);
  google::protobuf::LinkMessageReflection<grpc::health::v1::HealthCheckRequest>();
  grpc::reflection::InitProtoReflectionServerBuilderPlugin();
  grpc::ServerBuilder builder;
  SetLimits(control.settings().limits, builder);
  builder.RegisterService(agent_service_.get());
  builder.RegisterService(xprof_service_.get());
  std::vector<std::unique_ptr<experimental::ServerInterceptorFactoryInterface>> notes;
  notes.push_back(std::make_unique<AdmissionNotes>(port_connections_));
  builder.experimental().SetInterceptorCreators(std::move(notes));
  AddListeners(builder);
  server_ = builder.BuildAndStart();
  ShowOrder();
  if (server_ == nullptr) return;
  for (const char* name : {"fleetprof.v1.Agent", "tensorflow.ProfilerService"}) {
    server_->GetHealthCheckService()->SetServingStatus(name, true);
  }
}

Server::~Server() {
  if (server_ != nullptr) server_->Shutdown(std::chrono::system_clock::now());
  ShowOrder();
}

void Server::AddListeners(grpc::ServerBuilder& builder) {
  const auto add = [&](Listener& listener, grpc_server_credentials* transport, Checkpoint::Check check) {
    builder.experimental().AddPassiveListener(std::make_shared<Checkpoint>(transport, std::move(check)), listener);
  };
  const auto check_direct = [this](bool from_loopback) {
    return [this, from_loopback](const CallMetadata& metadata, ConnectionProperty property) {
      return gate_.Admit(Caller::Direct(metadata, property, from_loopback));
    };
  };
  add(local_, Plaintext(), [this](const CallMetadata& metadata, ConnectionProperty) {
    const std::optional<Caller> caller = Caller::Relayed(metadata);
    return caller ? gate_.Admit(*caller) : absl::OkStatus();
  });
  add(port_, access_.tls_cert.empty() ? Plaintext() : Tls(tls_files_, !access_.tls_ca.empty()), check_direct(false));
  if (access_.trust_loopback) add(trusted_loopback_, Plaintext(), check_direct(true));
}

bool Server::IsTlsReady() {
  if (const absl::Status read = tls_files_.Refresh(); !read.ok()) {
    gate_.Complain(read, tls_files_.usable() ? "Handshakes use the last good version"
                                             : "Connections to the TCP port are refused until that is mended");
  }
  return tls_files_.usable();
}

void Server::Serve(int fd) {
  const Listener* listener = nullptr;
  agent::Survives([&] { listener = Admit(fd); });
  if (listener == nullptr || !(*listener)->AcceptConnectedFd(fd).ok()) close(fd);
}

const Server::Listener* Server::Admit(int fd) {
  const std::string peer = PeerOf(fd);
  const bool is_local = IsLocalSocket(peer);
  const Listener& listener = is_local ? local_ : access_.trust_loopback && IsLoopback(peer) ? trusted_loopback_ : port_;
  const bool has_room = server_ != nullptr && !peer.empty() && (&listener != &port_ || IsTlsReady()) &&
                        (is_local ? local_connections_ : port_connections_).Add(fd, peer, /*admitted=*/is_local);
  return has_room ? &listener : nullptr;
}

}  // namespace fleetprof::service
