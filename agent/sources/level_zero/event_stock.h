// Events of ours, in one context, that take a command's times. Not thread-safe.
#ifndef FLEETPROF_AGENT_SOURCES_LEVEL_ZERO_EVENT_STOCK_H_
#define FLEETPROF_AGENT_SOURCES_LEVEL_ZERO_EVENT_STOCK_H_

#include <vector>

#include "agent/sources/level_zero/api.h"

namespace fleetprof::agent::level_zero {

// It has no destructor, because its context may be gone without our having seen it.
class EventStock {
 public:
  EventStock(const Api& api, ze_context_handle_t context) : api_(api), context_(context) {}

  // One that is not signalled. Null if there are too many, or the driver makes no more.
  ze_event_handle_t Take();
  void Give(ze_event_handle_t event);

  // Makes all of them free again. Lists that we no longer follow may go on signalling them.
  void Reclaim();

  bool has_free() const { return !free_.empty(); }
  bool empty() const { return pools_.empty(); }

  // No command may use any of them, now or later.
  void Destroy();

 private:
  const Api& api_;
  ze_context_handle_t context_;
  std::vector<ze_event_pool_handle_t> pools_;
  std::vector<ze_event_handle_t> all_;
  std::vector<ze_event_handle_t> free_;
  bool may_be_signalled_ = false;
};

}  // namespace fleetprof::agent::level_zero

#endif  // FLEETPROF_AGENT_SOURCES_LEVEL_ZERO_EVENT_STOCK_H_
