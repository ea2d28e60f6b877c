#include "agent/sources/level_zero/event_stock.h"

namespace fleetprof::agent::level_zero {
namespace {

constexpr uint32_t kEventsInPool = 64;
constexpr size_t kMaxEvents = 32'768;

}  // namespace

ze_event_handle_t EventStock::Take() {
  ze_event_handle_t event = nullptr;
  if (!free_.empty()) {
    event = free_.back();
    free_.pop_back();
    return event;
  }
  if (all_.size() == kMaxEvents) return nullptr;
  if (all_.size() == pools_.size() * kEventsInPool) {
    const ze_event_pool_desc_t wanted{.stype = ZE_STRUCTURE_TYPE_EVENT_POOL_DESC,
                                      .flags = ZE_EVENT_POOL_FLAG_KERNEL_TIMESTAMP | ZE_EVENT_POOL_FLAG_HOST_VISIBLE,
                                      .count = kEventsInPool};
    ze_event_pool_handle_t pool = nullptr;
    if (!Ok(api_.zeEventPoolCreate(context_, &wanted, 0, nullptr, &pool))) return nullptr;
    pools_.push_back(pool);
  }
  const ze_event_desc_t wanted{.stype = ZE_STRUCTURE_TYPE_EVENT_DESC,
                               .index = static_cast<uint32_t>(all_.size() % kEventsInPool),
                               .signal = ZE_EVENT_SCOPE_FLAG_HOST};
  if (!Ok(api_.zeEventCreate(pools_.back(), &wanted, &event))) return nullptr;
  all_.push_back(event);
  return event;
}

void EventStock::Give(ze_event_handle_t event) {
  if (Ok(api_.zeEventHostReset(event))) free_.push_back(event);
}

size_t EventStock::Destroy() {
  std::vector<bool> is_kept(pools_.size());
  for (size_t index = 0; index < all_.size(); ++index) {
    if (abandoned_.contains(all_[index])) {
      is_kept[index / kEventsInPool] = true;
    } else {
      api_.zeEventDestroy(all_[index]);
    }
  }
  size_t kept = 0;
  for (size_t index = 0; index < pools_.size(); ++index) {
    kept += is_kept[index] ? 1 : 0;
    if (!is_kept[index]) api_.zeEventPoolDestroy(pools_[index]);
  }
  pools_.clear();
  all_.clear();
  free_.clear();
  abandoned_.clear();
  return kept;
}

}  // namespace fleetprof::agent::level_zero
