// tensorflow.ProfilerService. XProf knows one process for each address, so each call goes to the neighbours too, and
// their answers come back in the one reply.
#ifndef FLEETPROF_SERVICE_XPROF_SERVICE_H_
#define FLEETPROF_SERVICE_XPROF_SERVICE_H_

#include <memory>

#include "agent/session/control.h"
#include "grpcpp/impl/service_type.h"
#include "service/neighbours.h"

namespace fleetprof::service {

// Both must outlive the service.
std::unique_ptr<grpc::Service> MakeXprofService(agent::Control& control, const Neighbours& neighbours);

}  // namespace fleetprof::service

#endif  // FLEETPROF_SERVICE_XPROF_SERVICE_H_
