// Turns what users call a TARGET into places that can be dialled.
//
//   HOST:PORT   every process behind that address. "[::1]:9012" and ":9012" (loopback) work too
//   pid:N       one process on this machine
//   local       every process on this machine that has registered in the caller's runtime folder
//   @FILE       the targets in a file, parted by white space. A # starts a comment
//
// Parsing finds mistakes in spelling and touches no process. Resolving finds what is there now, and wakes nobody.
#ifndef FLEETPROF_CLIENT_TARGET_H_
#define FLEETPROF_CLIENT_TARGET_H_

#include <cstdint>
#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "local/registry.h"

namespace fleetprof::client {

struct Target {
  enum class Kind : uint8_t { kAddress, kPid, kLocal };

  Kind kind = Kind::kAddress;
  std::string text;  // As the user wrote it.
  std::string host;  // Of an address, without brackets.
  int port = 0;
  int64_t pid = 0;

  bool operator==(const Target&) const = default;
};

struct Endpoint {
  std::string name;           // A TARGET for this endpoint alone.
  std::string uri;            // In gRPC's spelling.
  bool same_machine = false;  // A local socket or a loopback address.
};

// Reads files and leaves out repeats. Every error is INVALID_ARGUMENT, and says what a target looks like.
absl::StatusOr<std::vector<Target>> ParseTargets(const std::vector<std::string>& words);

// Never empty: where there is nobody, NOT_FOUND says why.
absl::StatusOr<std::vector<Endpoint>> Resolve(const Target& target);

// The agents in the caller's runtime folder. Fails if another user has taken the default folder's name.
absl::StatusOr<std::vector<local::Registration>> LocalAgents();

}  // namespace fleetprof::client

#endif  // FLEETPROF_CLIENT_TARGET_H_
