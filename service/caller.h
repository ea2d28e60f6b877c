// What a call from the TCP port has shown of itself. It travels with a call that is relayed, so that each process
// behind a port judges by its own settings, whichever of them owns the port.
#ifndef FLEETPROF_SERVICE_CALLER_H_
#define FLEETPROF_SERVICE_CALLER_H_

#include <map>
#include <optional>
#include <string>

#include "absl/functional/function_ref.h"
#include "grpcpp/client_context.h"
#include "grpcpp/server_context.h"

namespace fleetprof::service {

using CallMetadata = std::multimap<grpc::string_ref, grpc::string_ref>;

// The value of one of the properties that gRPC gives a connection, or "".
using ConnectionProperty = absl::FunctionRef<std::string(const char*)>;

struct Caller {
  static Caller Direct(const CallMetadata& metadata, ConnectionProperty property, bool from_loopback);

  // Nothing if the call is the local user's own. Only a call on the local socket is to be believed in this.
  static std::optional<Caller> Relayed(const CallMetadata& metadata);

  // Adds to `onward` what Relayed reads.
  static void Relay(const grpc::ServerContext& serving, grpc::ClientContext& onward);

  bool from_loopback = false;
  bool encrypted = false;
  std::string token_hash;  // SHA-256, or empty. The token itself is never handed on.
  std::string chain;       // The certificates, in PEM, of the key that it has proved to hold.
};

}  // namespace fleetprof::service

#endif  // FLEETPROF_SERVICE_CALLER_H_
