// The other processes behind this one's address, and the way to reach them.
#ifndef FLEETPROF_SERVICE_NEIGHBOURS_H_
#define FLEETPROF_SERVICE_NEIGHBOURS_H_

#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "grpcpp/channel.h"
#include "grpcpp/client_context.h"
#include "grpcpp/server_context.h"
#include "local/registry.h"

namespace fleetprof::service {

// The metadata key under which a call names the process that it is for.
inline constexpr char kProcessKey[] = "fleetprof-process";

// One call to a neighbour. It has the deadline and the Caller of the call that it serves, and is cancelled with it.
struct Hop {
  Hop(const local::Registration& neighbour, const grpc::ServerContext& serving);

  std::shared_ptr<grpc::Channel> channel;
  std::unique_ptr<grpc::ClientContext> context;
};

// Thread-safe.
class Neighbours {
 public:
  // `listen` is this process's address, or empty.
  Neighbours(std::string folder, std::string key, std::string listen)
      : folder_(std::move(folder)), key_(std::move(key)), listen_(std::move(listen)) {}

  const std::string& own_key() const { return key_; }

  // In order of pid.
  std::vector<local::Registration> List() const;

  // The neighbour that a call is for, or nothing if it is for this process. NOT_FOUND if it has exited.
  absl::StatusOr<std::optional<local::Registration>> Addressee(const grpc::ServerContext& call) const;

 private:
  std::string folder_;
  std::string key_;
  std::string listen_;
};

// The value of a call's metadata.
std::optional<std::string> Metadata(const grpc::ServerContext& call, const char* key);

}  // namespace fleetprof::service

#endif  // FLEETPROF_SERVICE_NEIGHBOURS_H_
