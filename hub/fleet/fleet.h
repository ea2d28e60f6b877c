// The processes behind the hub's targets, which are all that it ever dials. Thread-safe.
//
// They are asked for their states only while somebody wants to know.
#ifndef FLEETPROF_HUB_FLEET_FLEET_H_
#define FLEETPROF_HUB_FLEET_FLEET_H_

#include <condition_variable>
#include <map>
#include <memory>
#include <mutex>
#include <string>
#include <thread>
#include <vector>

#include "absl/time/time.h"
#include "client/processes.h"
#include "hub/metrics.h"

namespace fleetprof::hub {

// The same for as long as the process lives.
std::string IdOf(const client::Process& process);

// "rank 2 on gpu-7 pid 4711", or else its address.
std::string NameOf(const client::Process& process);

// "idle", "recording", "uncollected" or "unreachable".
std::string_view StateOf(const client::Process& process);

struct Census {
  absl::Time began;
  absl::Status error;  // Of the targets themselves, such as a file that is gone.
  std::vector<client::Process> processes;
  std::map<std::string, size_t> by_id;
};

struct Discovery {
  std::vector<std::string> targets;  // As the user wrote them, so that files are read anew each time.
  client::FindOptions find;
  absl::Duration interval = absl::Seconds(3);
};

class Fleet {
 public:
  Fleet(Discovery discovery, Metrics& metrics);

  const Discovery& discovery() const { return discovery_; }

  // The last census. If that is older than the interval, another is begun, and awaited for `patience`. Null if there is
  // none yet.
  std::shared_ptr<const Census> Latest(absl::Duration patience);

  // For when the processes' states are known to have changed.
  void Expire();

  // Contacts only as many as it takes to find `count` at random, or all if that is 0.
  absl::StatusOr<std::vector<client::Process>> Find(size_t count, const std::stop_token& stop) const;

 private:
  void Work(const std::stop_token& stop);

  const Discovery discovery_;
  Metrics& metrics_;
  std::mutex mutex_;
  std::condition_variable_any changed_;
  std::shared_ptr<const Census> census_;
  absl::Time fresh_until_;
  absl::Time expired_at_;
  bool wanted_ = false;
  std::jthread thread_;
};

}  // namespace fleetprof::hub

#endif  // FLEETPROF_HUB_FLEET_FLEET_H_
