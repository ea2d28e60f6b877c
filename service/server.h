// A gRPC server with the agent's two services, health and reflection. It binds nothing: it is given its connections.
#ifndef FLEETPROF_SERVICE_SERVER_H_
#define FLEETPROF_SERVICE_SERVER_H_

#include <memory>

#include "agent/session/control.h"
#include "grpcpp/passive_listener.h"
#include "grpcpp/server.h"
#include "service/neighbours.h"

namespace fleetprof::service {

class Server {
 public:
  // The control must outlive the server.
  Server(agent::Control& control, Neighbours neighbours);
  // Cancels the calls in progress, and waits for them.
  ~Server();

  // Takes over a connected socket that does not block. Thread-safe.
  void Serve(int fd);

 private:
  const Neighbours neighbours_;
  std::unique_ptr<grpc::Service> agent_service_;
  std::unique_ptr<grpc::Service> xprof_service_;
  std::unique_ptr<grpc::Server> server_;
  std::unique_ptr<grpc::experimental::PassiveListener> listener_;
};

}  // namespace fleetprof::service

#endif  // FLEETPROF_SERVICE_SERVER_H_
