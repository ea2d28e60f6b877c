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
  return {grpc::StatusCode::RESOURCE_EXHAUSTED, agent::kOutOfMemory};
}

}  // namespace fleetprof::service
