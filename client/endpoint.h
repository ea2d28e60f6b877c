// A place that can be dialled, and what discovery knows of it.
#ifndef FLEETPROF_CLIENT_ENDPOINT_H_
#define FLEETPROF_CLIENT_ENDPOINT_H_

#include <map>
#include <string>
#include <vector>

#include "absl/status/status.h"

namespace fleetprof::client {

// Of a pod or a node that names no other.
inline constexpr int kDefaultPort = 9012;

using Labels = std::map<std::string, std::string>;

struct Endpoint {
  std::string name;           // A TARGET for this endpoint alone.
  std::string uri;            // In gRPC's spelling.
  bool same_machine = false;  // A local socket or a loopback address.
  std::string alias;          // What its users call it, if not by its address: "NAMESPACE/POD", or a node's name.
  Labels labels;
  std::vector<std::string> jobs;  // If there are any, processes of Slurm's other jobs are not meant.
  absl::Status error;             // Why there is no URI, as for a pod that is pending.
};

}  // namespace fleetprof::client

#endif  // FLEETPROF_CLIENT_ENDPOINT_H_
