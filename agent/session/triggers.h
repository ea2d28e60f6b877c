// Decides which sightings become triggers, has a snapshot kept for each, and tells whoever watches.
//
//   sighting ─► Offer ─► suppressed, and counted
//                 └────► fired ─► keep, on a thread of its own ─► announced ─► Forget
//
// It outlives any one ring. Thread-safe.
#ifndef FLEETPROF_AGENT_SESSION_TRIGGERS_H_
#define FLEETPROF_AGENT_SESSION_TRIGGERS_H_

#include <condition_variable>
#include <deque>
#include <functional>
#include <future>
#include <mutex>
#include <optional>
#include <string_view>
#include <vector>

#include "agent/ring/lookout.h"
#include "agent/session/call_box.h"
#include "agent/session/control.h"
#include "agent/session/core.h"

namespace fleetprof::agent {

class Triggers {
 public:
  // `keep` starts a trigger's snapshot, and returns false if it cannot.
  Triggers(Core& core, std::function<bool(const trace::Trigger&)> keep)
      : core_(core), keep_(std::move(keep)), status_{core.settings.trigger} {}

  // Nothing may be offered any more. Waits for `keep`.
  void Finish();

  void Set(local::TriggerSettings settings);
  TriggerStatus Status() const;

  CallBox& calls() { return calls_; }

  // For the ring. They return at once. One with no rule is the program's call.
  bool Offer(const Sighting& sighting);
  void OfferCalls();

  // A snapshot is gone, collected or not. Other ids are ignored.
  void Forget(std::string_view id, bool was_collected);

  // Whether the process would take with it a recent moment that was to be kept.
  bool HasUncollected(int64_t since_unix_ns) const;

  // Those of the last few whose ranges overlap a window.
  std::vector<trace::Trigger> Between(int64_t from_unix_ns, int64_t until_unix_ns) const;

  // See Control::Watch.
  TriggerNews Await(std::optional<uint64_t> cursor, int64_t wait_ns);

 private:
  struct Fired {
    trace::Trigger trigger;
    uint64_t number;
    bool is_kept = true;
  };

  TriggerStatus StatusLocked() const;
  void Announce(uint64_t number, std::string_view id, bool is_kept);

  Core& core_;
  const std::function<bool(const trace::Trigger&)> keep_;
  CallBox calls_;

  mutable std::mutex mutex_;
  std::condition_variable changed_;
  TriggerStatus status_;
  std::deque<Fired> fired_;
  uint64_t announced_ = 0;  // The number of the last. They count from 1.
  uint64_t suppressed_since_ = 0;
  int64_t fired_ns_ = 0;  // These two are by the monotonic clock.
  int64_t window_ends_ns_ = 0;
  std::future<void> keeping_;
};

}  // namespace fleetprof::agent

#endif  // FLEETPROF_AGENT_SESSION_TRIGGERS_H_
