// fleetprof.v1.Agent. Each call goes to this process's Control, or is relayed to the neighbour that it names.
#ifndef FLEETPROF_SERVICE_AGENT_SERVICE_H_
#define FLEETPROF_SERVICE_AGENT_SERVICE_H_

#include <memory>

#include "agent/session/control.h"
#include "grpcpp/impl/service_type.h"
#include "service/neighbours.h"

namespace fleetprof::service {

// Both must outlive the service.
std::unique_ptr<grpc::Service> MakeAgentService(agent::Control& control, const Neighbours& neighbours);

}  // namespace fleetprof::service

#endif  // FLEETPROF_SERVICE_AGENT_SERVICE_H_
