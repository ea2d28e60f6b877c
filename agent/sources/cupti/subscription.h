// One hold on CUPTI, from subscribing to letting go.
//
// For the source's thread. No lock of ours is held across a call to CUPTI, which calls back with its own locks held.
#ifndef FLEETPROF_AGENT_SOURCES_CUPTI_SUBSCRIPTION_H_
#define FLEETPROF_AGENT_SOURCES_CUPTI_SUBSCRIPTION_H_

#include <atomic>
#include <cstdint>
#include <optional>
#include <span>
#include <string>

#include "agent/sources/cupti/library.h"

namespace fleetprof::agent::cupti {

// It must never be destroyed, since CUPTI may call back late. It can be used again after End.
class Subscription {
 public:
  // How to let go.
  enum class Ending : uint8_t {
    kYield,     // Another tool is tracing: change nothing of CUPTI's.
    kDisable,   // Turn tracing off as far as is safe. CUPTI stays attached.
    kFinalize,  // Also detach CUPTI, if the application makes a CUDA call soon.
  };

  explicit Subscription(const Library& library) : library_(library) {}

  // ALREADY_EXISTS if another tool has subscribed, with that tool's name or nothing for a message.
  absl::Status Subscribe();

  // Begins tracing the devices' work, with at most `device_memory` bytes of their memory for each context.
  absl::Status Trace(uint64_t device_memory);

  // Turns the tracing of the host's calls on or off.
  absl::Status TraceCalls(bool wanted);

  // Returns whether CUPTI is detached.
  bool End(Ending ending);

  bool is_subscribed() const { return handle_ != nullptr; }

  // What the limit came to, in whole buffers. 0 if CUPTI would not take one.
  uint64_t device_memory() const { return device_memory_; }

  // CUPTI has met a fatal error, and has detached by itself.
  bool has_died() const { return has_died_.load(); }

 private:
  enum class Finalizing : uint8_t { kNo, kWanted, kRunning, kDone };

  static void OnCallback(void* subscription, CUpti_CallbackDomain domain, CUpti_CallbackId id, const void* data);

  absl::Status Enable(std::span<const CUpti_ActivityKind> kinds) const;
  void LimitDeviceMemory(uint64_t bytes);
  bool FinalizeInNextCall();

  const Library library_;
  CUpti_SubscriberHandle handle_ = nullptr;
  std::optional<bool> traces_calls_ = false;  // Unknown after a yield, which leaves CUPTI as it is.
  uint64_t device_memory_ = 0;
  std::optional<size_t> earlier_pool_limit_;
  std::atomic<Finalizing> finalizing_ = Finalizing::kNo;
  std::atomic<bool> has_died_ = false;
};

}  // namespace fleetprof::agent::cupti

#endif  // FLEETPROF_AGENT_SOURCES_CUPTI_SUBSCRIPTION_H_
