// What a call's client is told of its end.
#ifndef FLEETPROF_SERVICE_CALL_STATUS_H_
#define FLEETPROF_SERVICE_CALL_STATUS_H_

#include "absl/functional/function_ref.h"
#include "absl/status/status.h"
#include "grpcpp/support/status.h"

namespace fleetprof::service {

grpc::Status ToGrpc(const absl::Status& status);

// Runs a call's handler. RESOURCE_EXHAUSTED if that runs out of memory, of which gRPC would hide the cause.
grpc::Status Handle(absl::FunctionRef<grpc::Status()> handler);

}  // namespace fleetprof::service

#endif  // FLEETPROF_SERVICE_CALL_STATUS_H_
