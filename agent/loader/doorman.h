// Waits for connections, and hands them to the service.
//
// Until the first one, that takes one thread, asleep. It then starts a network thread with private descriptors, from
// which gRPC's threads descend. It stays behind itself, to run errands that need the application's descriptors.
#ifndef FLEETPROF_AGENT_LOADER_DOORMAN_H_
#define FLEETPROF_AGENT_LOADER_DOORMAN_H_

#include <atomic>
#include <condition_variable>
#include <functional>
#include <mutex>
#include <optional>
#include <vector>

#include "agent/loader/abi.h"
#include "agent/loader/listeners.h"

namespace fleetprof::loader {

// Never destroyed once it has started.
class Doorman {
 public:
  // `open_service` is called on the network thread. It returns null if there can be no service, and nothing if it is
  // to be called again for the next caller.
  Doorman(Listeners listeners, std::function<std::optional<abi::Serve>()> open_service)
      : listeners_(std::move(listeners)), open_service_(std::move(open_service)) {}

  // The sockets are ready when it returns.
  void Start(const Listeners::Complain& complain);

  // Runs the errand where the application's descriptors are, and waits for it. Any thread may call it. The errand
  // must not throw.
  void RunErrand(const std::function<void()>& errand);

  // In a forked child, closes what it inherited. Takes no lock.
  void CloseInChild();

 private:
  void WaitForFirstCaller();
  void ServeForever();

  Listeners listeners_;
  const std::function<std::optional<abi::Serve>()> open_service_;

  // What the application's table holds, once the network thread has a table of its own.
  Listeners left_behind_ = listeners_;
  std::atomic<bool> has_private_table_ = false;

  // Where it could not get one: the latest connections, by descriptor.
  std::vector<Descriptor> connections_;

  std::mutex errand_turn_;
  std::mutex mutex_;
  std::condition_variable changed_;
  const std::function<void()>* errand_ = nullptr;
};

}  // namespace fleetprof::loader

#endif  // FLEETPROF_AGENT_LOADER_DOORMAN_H_
