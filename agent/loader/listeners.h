// An agent's local socket, and its share in a TCP port.
//
// Of the processes with one FLEETPROF_LISTEN, whichever binds first owns the port. It also holds a FIFO in the runtime
// folder open for writing. The others sleep on the reading end, and so wake to try again when the owner is gone. A
// port that is taken while nobody holds the FIFO is a stranger's.
//
// Not thread-safe.
#ifndef FLEETPROF_AGENT_LOADER_LISTENERS_H_
#define FLEETPROF_AGENT_LOADER_LISTENERS_H_

#include <functional>
#include <optional>
#include <string>
#include <vector>

#include "agent/loader/descriptors.h"
#include "local/registry.h"
#include "local/values.h"

namespace fleetprof::loader {

class Listeners {
 public:
  using Complain = std::function<void(const std::string&)>;

  // With an empty folder there is no local socket, and no sharing.
  Listeners(std::string folder, std::string key, std::optional<local::ListenAddress> address);

  // Opens the sockets and registers the agent. Returns false if there is nothing to wait on.
  bool Open(const Complain& complain);

  // Sleeps until somebody is connecting. Meanwhile it takes over the port when its owner exits, and opens again what
  // the application has closed.
  void WaitForCaller(const Complain& complain);

  // A connection, or -1 if none is waiting. Those of other users to the local socket are closed.
  int Accept();

  std::vector<int> Descriptors() const;

  // Closes the descriptors in the calling thread's table. The files stay, for they may be a parent's.
  void Close();

 private:
  void OpenLocal(const Complain& complain);
  void ContendForPort(int tries, const Complain& complain);
  int TryPort();

  std::string folder_;
  local::Registration registration_;
  std::optional<local::ListenAddress> address_;
  uid_t first_user_;
  bool complained_of_port_ = false;
  Descriptor local_;
  Descriptor port_;
  Descriptor fifo_;  // The owner's end, or a follower's.
};

}  // namespace fleetprof::loader

#endif  // FLEETPROF_AGENT_LOADER_LISTENERS_H_
