#include "service/caller.h"

#include "absl/strings/ascii.h"
#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"
#include "grpc/grpc_security_constants.h"
#include "local/openssl.h"
#include "service/connections.h"

namespace fleetprof::service {
namespace {

constexpr const char* kRouteKey = "fleetprof-caller";
constexpr const char* kTokenKey = "fleetprof-caller-token-bin";
constexpr const char* kChainKey = "fleetprof-caller-chain-bin";

std::string Value(const CallMetadata& metadata, const char* key) {
  const auto entry = metadata.find(key);
  return entry != metadata.end() ? std::string(entry->second.data(), entry->second.size()) : "";
}

}  // namespace

Caller Caller::Direct(const CallMetadata& metadata, ConnectionProperty property, bool from_loopback) {
  constexpr std::string_view kScheme = "Bearer ";
  const std::string authorization = Value(metadata, "authorization");
  Caller caller{.from_loopback = from_loopback,
                .encrypted = property(GRPC_TRANSPORT_SECURITY_LEVEL_PROPERTY_NAME) == "TSI_PRIVACY_AND_INTEGRITY",
                .chain = property(GRPC_X509_PEM_CERT_PROPERTY_NAME)};
  if (!caller.chain.empty()) caller.chain += property(GRPC_X509_PEM_CERT_CHAIN_PROPERTY_NAME);
  if (absl::StartsWithIgnoreCase(authorization, kScheme)) {
    caller.token_hash = local::Sha256(absl::StripAsciiWhitespace(authorization.substr(kScheme.size())));
  }
  return caller;
}

std::optional<Caller> Caller::Relayed(const CallMetadata& metadata) {
  if (!metadata.contains(kRouteKey)) return std::nullopt;
  const std::string route = Value(metadata, kRouteKey);
  return Caller{route.starts_with("loopback"), route.ends_with("tls"), Value(metadata, kTokenKey),
                Value(metadata, kChainKey)};
}

void Caller::Relay(const grpc::ServerContext& serving, grpc::ClientContext& onward) {
  const auto property = [&](const char* name) {
    const std::vector<grpc::string_ref> values = serving.auth_context()->FindPropertyValues(name);
    return values.empty() ? "" : std::string(values.front().data(), values.front().size());
  };
  const std::string peer = serving.peer();
  const std::optional<Caller> caller = IsLocalSocket(peer)
                                           ? Relayed(serving.client_metadata())
                                           : Direct(serving.client_metadata(), property, IsLoopback(peer));
  if (!caller) return;
  onward.AddMetadata(kRouteKey,
                     absl::StrCat(caller->from_loopback ? "loopback" : "remote", caller->encrypted ? " tls" : ""));
  onward.AddMetadata(kTokenKey, caller->token_hash);
  onward.AddMetadata(kChainKey, caller->chain);
}

}  // namespace fleetprof::service
