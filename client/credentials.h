// How this process proves itself to agents over TCP, and whom it trusts. Local sockets need none of it.
//
//   absl::Status status = UseCredentials({.ca_file = "ca.pem", .token_file = "token"});
//
// A process has one identity, which every later Channel takes. The files are read again as calls are made, at most once
// a second, so a client that runs for long follows their rotation. One that turns bad keeps its last good content.
#ifndef FLEETPROF_CLIENT_CREDENTIALS_H_
#define FLEETPROF_CLIENT_CREDENTIALS_H_

#include <memory>
#include <string>

#include "absl/status/status.h"
#include "client/target.h"

namespace grpc {
class Channel;
class ChannelArguments;
}  // namespace grpc

namespace fleetprof::client {

struct CredentialOptions {
  bool UsesTls() const { return tls || !ca_file.empty() || !cert_file.empty() || !server_name.empty(); }

  bool tls = false;     // The next four imply it.
  std::string ca_file;  // If empty, the system's authorities.
  std::string cert_file;
  std::string key_file;     // If empty, the certificate's.
  std::string server_name;  // What agents' certificates must name, in place of the host that is dialled.
  std::string token_file;   // Its first token is sent.
  bool insecure = false;    // Without it, a token goes unencrypted only to loopback.
};

// Fails if a file cannot be used now, and then changes nothing. Thread-safe.
absl::Status UseCredentials(const CredentialOptions& options);

// The rest is for Channel.

struct Connection {
  std::shared_ptr<grpc::Channel> channel;
  bool tls = false;
  bool token_withheld = false;
};
Connection Connect(const Endpoint& endpoint, grpc::ChannelArguments& arguments);

}  // namespace fleetprof::client

#endif  // FLEETPROF_CLIENT_CREDENTIALS_H_
