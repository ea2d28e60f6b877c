// A connection to one endpoint, with the time limit that every call on it has.
//
//   AgentClient agent(Channel(endpoint, absl::Seconds(30)));
//
// It connects on first use, and again after a break. Copies share the connection. credentials.h says how it is secured.
// Thread-safe.
#ifndef FLEETPROF_CLIENT_CHANNEL_H_
#define FLEETPROF_CLIENT_CHANNEL_H_

#include <memory>

#include "absl/status/status.h"
#include "absl/time/time.h"
#include "client/credentials.h"
#include "client/target.h"

namespace grpc {
class Channel;
class ClientContext;
class Status;
}  // namespace grpc

namespace fleetprof::client {

class Channel {
 public:
  Channel(const Endpoint& endpoint, absl::Duration timeout);

  const std::string& uri() const { return uri_; }
  bool same_machine() const { return same_machine_; }
  absl::Duration timeout() const { return timeout_; }

  // The rest is for the clients of the services.
  const std::shared_ptr<grpc::Channel>& grpc() const { return connection_.channel; }

  // Gives a call the timeout, on top of the time that it is `expected` to take.
  void SetDeadline(grpc::ClientContext& context, absl::Duration expected = absl::ZeroDuration()) const;

  // Keeps the code and a server's own words, and puts gRPC's accounts of a failed connection plainly.
  absl::Status Explain(const grpc::Status& status) const;

 private:
  Connection connection_;
  std::string uri_;
  bool same_machine_;
  absl::Duration timeout_;
};

// Whether a call failed because nothing listens at the endpoint, rather than because the way there is broken.
bool IsNobodyThere(const absl::Status& status);

// Whether a call failed because a connection was made, and the other end then closed it.
bool IsConnectionBroken(const absl::Status& status);

}  // namespace fleetprof::client

#endif  // FLEETPROF_CLIENT_CHANNEL_H_
