#include "client/credentials.h"

#include <chrono>
#include <mutex>
#include <utility>
#include <vector>

#include "grpcpp/create_channel.h"
#include "grpcpp/security/credentials.h"
#include "grpcpp/security/tls_credentials_options.h"
#include "grpcpp/support/client_interceptor.h"
#include "local/credentials.h"
#include "local/tls_files.h"

namespace fleetprof::client {
namespace {

namespace experimental = grpc::experimental;
using Clock = std::chrono::steady_clock;

constexpr std::chrono::seconds kRefreshInterval(1);

// Thread-safe.
class Identity {
 public:
  explicit Identity(CredentialOptions given)
      : options(std::move(given)),
        files_(options.cert_file, options.key_file.empty() ? options.cert_file : options.key_file, options.ca_file) {}

  // Call it once, before the rest.
  absl::Status Open() {
    if (absl::Status read = Read(/*may_wait=*/true); !read.ok() || !options.UsesTls()) return read;
    experimental::TlsChannelCredentialsOptions tls;
    if (!options.ca_file.empty()) tls.set_root_certificate_provider(files_.provider());
    if (!options.cert_file.empty()) tls.set_identity_certificate_provider(files_.provider());
    tls_ = experimental::TlsCredentials(tls);
    return tls_ != nullptr ? absl::OkStatus() : absl::InternalError("gRPC refused the TLS settings");
  }

  // Also brings the TLS files up to date, for the connection that this call may make.
  std::string TokenForCall() {
    const std::scoped_lock lock(mutex_);
    if (Clock::now() - read_at_ >= kRefreshInterval) Read(/*may_wait=*/false).IgnoreError();
    return token_;
  }

  const std::shared_ptr<grpc::ChannelCredentials>& tls() const { return tls_; }

  const CredentialOptions options;

 private:
  absl::Status Read(bool may_wait) {
    read_at_ = Clock::now();
    absl::Status status = files_.Refresh(may_wait);
    if (options.token_file.empty()) return status;
    const absl::StatusOr<std::vector<std::string>> tokens = local::ReadTokens(options.token_file, may_wait);
    if (tokens.ok()) token_ = tokens->front();
    status.Update(tokens.status());
    return status;
  }

  local::TlsFiles files_;
  std::shared_ptr<grpc::ChannelCredentials> tls_;
  std::mutex mutex_;
  Clock::time_point read_at_;
  std::string token_;
};

// gRPC's own call credentials work only with TLS.
class AddToken final : public experimental::Interceptor {
 public:
  explicit AddToken(const std::string& token) : header_("Bearer " + token) {}

  void Intercept(experimental::InterceptorBatchMethods* batch) override {
    if (batch->QueryInterceptionHookPoint(experimental::InterceptionHookPoints::PRE_SEND_INITIAL_METADATA)) {
      batch->GetSendInitialMetadata()->emplace("authorization", header_);
    }
    batch->Proceed();
  }

 private:
  const std::string header_;
};

class BeforeEachCall final : public experimental::ClientInterceptorFactoryInterface {
 public:
  explicit BeforeEachCall(std::shared_ptr<Identity> identity) : identity_(std::move(identity)) {}

  experimental::Interceptor* CreateClientInterceptor(experimental::ClientRpcInfo* /*call*/) override {
    const std::string token = identity_->TokenForCall();
    return token.empty() ? nullptr : new AddToken(token);
  }

 private:
  const std::shared_ptr<Identity> identity_;
};

struct InUse {
  std::mutex mutex;
  std::shared_ptr<Identity> identity;
};

InUse& TheOneInUse() {
  static InUse& in_use = *new InUse;
  return in_use;
}

}  // namespace

absl::Status UseCredentials(const CredentialOptions& options) {
  if (options.cert_file.empty() && !options.key_file.empty())
    return absl::InvalidArgumentError("a key needs its certificate");
  std::shared_ptr<Identity> identity;
  if (options.UsesTls() || !options.token_file.empty()) {
    identity = std::make_shared<Identity>(options);
    if (absl::Status opened = identity->Open(); !opened.ok()) return opened;
  }
  const std::scoped_lock lock(TheOneInUse().mutex);
  TheOneInUse().identity = std::move(identity);
  return absl::OkStatus();
}

Connection Connect(const Endpoint& endpoint, grpc::ChannelArguments& arguments) {
  std::unique_lock lock(TheOneInUse().mutex);
  const std::shared_ptr<Identity> identity = endpoint.uri.starts_with("unix") ? nullptr : TheOneInUse().identity;
  lock.unlock();
  Connection connection;
  std::vector<std::unique_ptr<experimental::ClientInterceptorFactoryInterface>> interceptors;
  if (identity != nullptr) {
    connection.tls = identity->tls() != nullptr;
    connection.token_withheld = !connection.tls && !endpoint.same_machine && !identity->options.insecure;
    if (!connection.token_withheld) interceptors.push_back(std::make_unique<BeforeEachCall>(identity));
    if (!identity->options.server_name.empty()) arguments.SetSslTargetNameOverride(identity->options.server_name);
  }
  connection.channel = experimental::CreateCustomChannelWithInterceptors(
      endpoint.uri, connection.tls ? identity->tls() : grpc::InsecureChannelCredentials(), arguments,
      std::move(interceptors));
  return connection;
}

}  // namespace fleetprof::client
