#include "service/call_status.h"

#include "agent/out_of_memory/survive.h"
#include "trace/utf8.h"

namespace fleetprof::service {

grpc::Status ToGrpc(const absl::Status& status) {
  // A client drops the connection over a message that is too large for a header.
  constexpr size_t kMaxMessageBytes = 800;
  if (status.ok()) return grpc::Status::OK;
  return {static_cast<grpc::StatusCode>(status.code()), trace::ToUtf8(status.message().substr(0, kMaxMessageBytes))};
}

grpc::Status Handle(absl::FunctionRef<grpc::Status()> handler) {
  grpc::Status status;
  if (agent::PrepareToSurvive() && agent::Survives([&] { status = handler(); })) return status;
  // A message this short needs no memory.
  status = {grpc::StatusCode::RESOURCE_EXHAUSTED, "out of memory"};
  if (agent::PrepareToSurvive()) agent::Survives([&] { status = {status.error_code(), agent::kOutOfMemory}; });
  return status;
}

}  // namespace fleetprof::service
