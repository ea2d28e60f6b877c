// What we own in one of the application's contexts, and the work that is using it. Not thread-safe.
//
// An immediate list's command has its event until that is signalled. A regular list's command has its event for as long
// as the list is not reset. Since each execution overwrites those events, it is followed on its queue by a list of
// ours, a trailer, that copies their times to host memory.
//
// A list that is alive at stop keeps our events, and we no longer see what becomes of it, or of its context. So they
// are abandoned. All else is freed as soon as no work uses it.
#ifndef FLEETPROF_AGENT_SOURCES_LEVEL_ZERO_CONTEXT_H_
#define FLEETPROF_AGENT_SOURCES_LEVEL_ZERO_CONTEXT_H_

#include <deque>
#include <list>
#include <map>
#include <memory>
#include <vector>

#include "agent/sources/level_zero/event_stock.h"
#include "agent/sources/level_zero/harvest.h"

namespace fleetprof::agent::level_zero {

struct Trailer {
  ze_command_list_handle_t list = nullptr;
  ze_kernel_timestamp_result_t* times = nullptr;
  ze_event_handle_t done = nullptr;
};

// What a regular list has been given since it was made or reset.
struct Script {
  ze_device_handle_t device = nullptr;
  uint32_t ordinal = 0;
  std::vector<Command> copied;   // A trailer copies their times.
  std::vector<Command> watched;  // The host reads theirs: the event is the application's, or the engine cannot copy.
  std::vector<Untimed> untimed;
  std::vector<Trailer> idle_trailers;
  uint32_t busy_trailers = 0;
  bool is_dropped = false;
  bool is_stale = false;  // Its events are abandoned.
};

struct Replay {
  std::shared_ptr<Script> script;
  Trailer trailer;
  Run run;
  ze_command_queue_handle_t queue = nullptr;
};

class Context {
 public:
  Context(const Api& api, Harvest& harvest, ze_context_handle_t handle)
      : api_(api), harvest_(harvest), handle_(handle), passing_(api, handle), lasting_(api, handle) {}

  ze_context_handle_t handle() const { return handle_; }

  // ---- Immediate lists ----

  ze_event_handle_t TakePassingEvent(uint32_t queue);
  void GivePassingEvent(ze_event_handle_t event) { passing_.Give(event); }
  void Await(Command command, const Run& run) { pending_[run.queue].push_back({std::move(command), run}); }

  // ---- Regular lists ----

  EventStock& lasting_events() { return lasting_; }

  // Its list is null if there is none to be had. Follow it with Await or Return.
  Trailer TakeTrailer(Script& script);
  void Await(Replay replay) { replays_.push_back(std::move(replay)); }
  void Return(Script& script, const Trailer& trailer);

  // Its list has been reset or destroyed.
  void Drop(Script& script);

  // Its list, or a copy of it, lives on out of our sight.
  void Abandon(Script& script);

  // ---- Results ----

  // Records up to `limit` commands that are done. Unless it is thorough, it stops at the first in each queue that is
  // not. Returns whether it reached the limit.
  bool Poll(size_t limit, bool is_thorough);

  // Among those up to a correlation id.
  uint64_t CountWaiting(uint32_t up_to) const;

  // For trailers on a queue that is about to be destroyed, or with null on any.
  void WaitForTrailers(ze_command_queue_handle_t queue);

  // ---- Lifetime ----

  // Calls of the application's that are between our two callbacks.
  int calls_in_progress = 0;

  // Work that is still running will not be recorded.
  void EndCapture();

  bool is_idle() const { return calls_in_progress == 0 && pending_.empty() && replays_.empty(); }

  // Work that has still not ended keeps what it uses. Returns how many pools are left to abandoned events.
  size_t Destroy();

 private:
  struct Pending {
    Command command;
    Run run;
  };

  size_t Poll(std::deque<Pending>& queue, size_t limit, bool is_thorough);
  bool Build(const Script& script, Trailer& trailer);
  void Destroy(const Trailer& trailer);
  void FreeIfUnused(Script& script);

  const Api& api_;
  Harvest& harvest_;
  ze_context_handle_t handle_;
  EventStock passing_;
  EventStock lasting_;
  std::map<uint32_t, std::deque<Pending>> pending_;  // By queue.
  std::list<Replay> replays_;
};

}  // namespace fleetprof::agent::level_zero

#endif  // FLEETPROF_AGENT_SOURCES_LEVEL_ZERO_CONTEXT_H_
