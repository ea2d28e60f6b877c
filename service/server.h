// A gRPC server with the agent's two services, health and reflection. It binds nothing: it is given its connections.
//
// Every call from the TCP port passes the Gate before its request is read, whichever service it is for, and whether it
// comes directly or through a neighbour. The local socket is its user's, whom the loader has checked.
#ifndef FLEETPROF_SERVICE_SERVER_H_
#define FLEETPROF_SERVICE_SERVER_H_

#include <memory>

#include "agent/session/control.h"
#include "grpcpp/passive_listener.h"
#include "grpcpp/server.h"
#include "local/tls_files.h"
#include "service/connections.h"
#include "service/gate.h"
#include "service/neighbours.h"

namespace fleetprof::service {

class Server {
 public:
  // The control must outlive the server. Its settings say who may call, and how much.
  Server(agent::Control& control, Neighbours neighbours, Warn warn = nullptr);
  // Cancels the calls in progress, and waits for them.
  ~Server();

  // Takes over a connected socket that does not block. Thread-safe.
  void Serve(int fd);

 private:
  using Listener = std::unique_ptr<grpc::experimental::PassiveListener>;

  void AddListeners(grpc::ServerBuilder& builder);
  bool IsTlsReady();
  // Counts a connection, and returns the listener for it. Null if it is refused.
  const Listener* Admit(int fd);

  const local::Access access_;
  const Neighbours neighbours_;
  Gate gate_;
  local::TlsFiles tls_files_;

  // Counted apart, so that a crowd on the port leaves room on the local socket.
  Connections local_connections_;
  Connections port_connections_;

  std::unique_ptr<grpc::Service> agent_service_;
  std::unique_ptr<grpc::Service> xprof_service_;
  std::unique_ptr<grpc::Server> server_;
  Listener local_;
  Listener port_;
  Listener trusted_loopback_;
};

}  // namespace fleetprof::service

#endif  // FLEETPROF_SERVICE_SERVER_H_
