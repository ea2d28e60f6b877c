// Keeps a Watch stream open to every process behind some targets, all on one thread.
//
//   loop.Spawn(lookout.Run(stop));
//
// It looks the targets up again and again, for processes that are new or have restarted, and sooner after a stream has
// broken. A stream is opened again after pauses that grow, until its process turns out to be gone.
#ifndef FLEETPROF_CLIENT_WATCH_LOOKOUT_H_
#define FLEETPROF_CLIENT_WATCH_LOOKOUT_H_

#include <cstdint>
#include <functional>
#include <map>
#include <memory>
#include <set>
#include <stop_token>
#include <string>
#include <vector>

#include "absl/time/time.h"
#include "client/async/loop.h"
#include "client/processes.h"
#include "client/watch/incident.h"

namespace fleetprof::client {

// A trigger, as one process told of it.
struct Sighting {
  // With its times on this machine's clock.
  Alarm ToAlarm() const;

  trace::Trigger trigger;
  Process process;
  int64_t offset_ns = 0;  // This machine's time less the process's.
  bool was_kept = false;  // It fired before the stream was opened.
};

struct WatchStatus {
  bool operator==(const WatchStatus&) const = default;

  size_t watched = 0;
  size_t with_ring = 0;  // Of those.
  size_t with_rules = 0;
  size_t unreachable = 0;  // Targets, endpoints and processes that have no stream.
  // Over the lives of all that have been watched.
  uint64_t fired = 0;
  uint64_t suppressed = 0;
  uint64_t discarded = 0;
};

struct LookoutOptions {
  std::vector<std::string> targets;  // As the user wrote them, so that files are read anew each time.
  FindOptions find;
  absl::Duration refresh = absl::Seconds(10);

  // These are called on the loop's thread. A trouble is told once for as long as it lasts.
  std::function<void(const std::string&)> on_trouble;
  std::function<void(const WatchStatus&)> on_status;
};

class Lookout {
 public:
  // The options must outlive it.
  Lookout(Loop& loop, const LookoutOptions& options, std::function<void(Sighting)> on_trigger)
      : loop_(loop), options_(options), on_trigger_(std::move(on_trigger)) {}

  Task<> Run(std::stop_token stop);

  // Has the targets looked up soon.
  void Hurry();

  // Whether that is done, and each new stream has had its first reply or has failed.
  bool is_current() const { return !hurried_ && !finding_ && opening_ == 0; }

  bool IsWatched(const std::string& instance) const;

  // A process that has gone is among them, with an error, if it was still there at `since`.
  std::vector<Process> PeersOf(const PeerGroup& group, absl::Time since) const;

 private:
  struct Post {
    Process process;
    bool is_followed = false;  // A task has its stream, or waits to open it again.
    bool is_open = false;
    bool too_old = false;
    absl::Time last_open;
    absl::Status gone;  // Why nothing is to be had from it.
    TriggerState triggers;
    std::stop_source wake;
    std::stop_source dismiss;
  };

  Task<> Discover();
  void Review(std::vector<Process> found);
  void Admit(Process process);
  Task<> Follow(std::shared_ptr<Post> post);
  void Hear(Post& post, WatchReply reply);
  Task<> Relate(Process process, WatchReply reply, bool was_kept);
  Task<> KeepReporting();
  void Report();
  void Complain(std::string trouble);

  Loop& loop_;
  const LookoutOptions& options_;
  const std::function<void(Sighting)> on_trigger_;
  std::stop_token stop_;

  std::map<std::string, std::shared_ptr<Post>> posts_;  // By instance.
  bool hurried_ = true;
  bool finding_ = false;
  bool lost_one_ = false;
  size_t opening_ = 0;
  std::stop_source news_;

  std::set<std::pair<std::string, absl::StatusCode>> failing_;  // At the last look.
  std::vector<std::string> troubles_;                           // Yet to be told.
  WatchStatus totals_;
  std::optional<WatchStatus> reported_;
  absl::Time reported_at_;
};

}  // namespace fleetprof::client

#endif  // FLEETPROF_CLIENT_WATCH_LOOKOUT_H_
