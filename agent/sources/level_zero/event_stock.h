// Events of ours, in one context, that take a command's times. Not thread-safe.
#ifndef FLEETPROF_AGENT_SOURCES_LEVEL_ZERO_EVENT_STOCK_H_
#define FLEETPROF_AGENT_SOURCES_LEVEL_ZERO_EVENT_STOCK_H_

#include <unordered_set>
#include <vector>

#include "agent/sources/level_zero/api.h"

namespace fleetprof::agent::level_zero {

class EventStock {
 public:
  EventStock(const Api& api, ze_context_handle_t context) : api_(api), context_(context) {}

  // One that is not signalled. Null if there are too many, or the driver makes no more.
  ze_event_handle_t Take();
  void Give(ze_event_handle_t event);

  // A list that we no longer follow may go on signalling it, so it is never reset, given out or destroyed.
  void Abandon(ze_event_handle_t event) { abandoned_.insert(event); }

  bool has_free() const { return !free_.empty(); }

  // No command may use any but the abandoned ones, now or later. Returns how many pools those keep alive.
  size_t Destroy();

 private:
  const Api& api_;
  ze_context_handle_t context_;
  std::vector<ze_event_pool_handle_t> pools_;
  std::vector<ze_event_handle_t> all_;
  std::vector<ze_event_handle_t> free_;
  std::unordered_set<ze_event_handle_t> abandoned_;
};

}  // namespace fleetprof::agent::level_zero

#endif  // FLEETPROF_AGENT_SOURCES_LEVEL_ZERO_EVENT_STOCK_H_
