// Turns what users call a TARGET into places that can be dialled.
//
//   HOST:PORT                every process behind that address. "[::1]:9012", ":9012" and "gpu[01-16]:9012" work too
//   pid:N                    one process on this machine
//   local                    every process on this machine that has registered in the caller's runtime folder
//   dns:NAME:PORT            every address of that name
//   slurm:JOB[:PORT]         the nodes of a job or of a step, or those of a host list
//   k8s:NAMESPACE/SELECTOR   the pods that match. The namespace may be * or empty, and the selector may be left out
//   @FILE                    the targets in a file, parted by white space. A # starts a comment
//
// Parsing finds mistakes in spelling and touches no process. Resolving finds what is there now, and wakes nobody.
#ifndef FLEETPROF_CLIENT_TARGET_H_
#define FLEETPROF_CLIENT_TARGET_H_

#include <cstdint>
#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "absl/time/time.h"
#include "client/endpoint.h"
#include "local/registry.h"

namespace fleetprof::client {

struct Target {
  enum class Kind : uint8_t { kAddress, kPid, kLocal, kDns, kSlurm, kKubernetes };

  Kind kind = Kind::kAddress;
  std::string text;  // As the user wrote it.
  std::string host;  // Of an address, without brackets. Or the DNS name, Slurm's job or hosts, or the namespace.
  int port = 0;
  int64_t pid = 0;
  std::string selector;

  bool operator==(const Target&) const = default;
};

// Reads files and leaves out repeats. Every error is INVALID_ARGUMENT, and says what a target looks like.
absl::StatusOr<std::vector<Target>> ParseTargets(const std::vector<std::string>& words);

// Never empty: where there is nobody, NOT_FOUND says why. The timeout is for each answer from DNS or a cluster.
absl::StatusOr<std::vector<Endpoint>> Resolve(const Target& target, absl::Duration timeout = absl::Seconds(30));

// The agents in the caller's runtime folder. Fails if another user has taken the default folder's name.
absl::StatusOr<std::vector<local::Registration>> LocalAgents();

}  // namespace fleetprof::client

#endif  // FLEETPROF_CLIENT_TARGET_H_
