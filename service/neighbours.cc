#include "service/neighbours.h"

#include "absl/strings/str_cat.h"
#include "absl/strings/str_replace.h"
#include "grpcpp/create_channel.h"
#include "grpcpp/security/credentials.h"
#include "service/caller.h"

namespace fleetprof::service {

Hop::Hop(const local::Registration& neighbour, const grpc::ServerContext& serving)
    : context(grpc::ClientContext::FromServerContext(serving)) {
  grpc::ChannelArguments arguments;
  arguments.SetMaxReceiveMessageSize(INT32_MAX);
  arguments.SetInt(GRPC_ARG_ENABLE_HTTP_PROXY, 0);
  // A shared pool would hand on another call's wait after a failure.
  arguments.SetInt(GRPC_ARG_USE_LOCAL_SUBCHANNEL_POOL, 1);
  const std::string path =
      absl::StrReplaceAll(neighbour.socket_path, {{"%", "%25"}, {"?", "%3F"}, {"#", "%23"}, {",", "%2C"}});
  channel = grpc::CreateCustomChannel("unix:" + path, grpc::InsecureChannelCredentials(), arguments);
  context->AddMetadata(kProcessKey, neighbour.key);
  Caller::Relay(serving, *context);
}

std::vector<local::Registration> Neighbours::List() const {
  if (listen_.empty()) return {};
  std::vector<local::Registration> agents = local::ListAgents(folder_);
  const std::string network = local::NamespaceId("net");
  std::erase_if(agents, [&](const local::Registration& agent) {
    return agent.key == key_ || agent.listen != listen_ || agent.network != network;
  });
  return agents;
}

absl::StatusOr<std::optional<local::Registration>> Neighbours::Addressee(const grpc::ServerContext& call) const {
  const std::string key = Metadata(call, kProcessKey).value_or(key_);
  if (key == key_) return std::nullopt;
  for (local::Registration& neighbour : List()) {
    if (neighbour.key == key) return std::move(neighbour);
  }
  return absl::NotFoundError(
      absl::StrCat("process ", key.substr(0, key.find('-')), " has exited, or is not behind this address"));
}

std::optional<std::string> Metadata(const grpc::ServerContext& call, const char* key) {
  const auto entry = call.client_metadata().find(key);
  if (entry == call.client_metadata().end()) return std::nullopt;
  return std::string(entry->second.data(), entry->second.size());
}

}  // namespace fleetprof::service
