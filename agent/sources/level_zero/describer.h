// Says what a command does, from its call's arguments. Not thread-safe.
#ifndef FLEETPROF_AGENT_SOURCES_LEVEL_ZERO_DESCRIBER_H_
#define FLEETPROF_AGENT_SOURCES_LEVEL_ZERO_DESCRIBER_H_

#include <array>
#include <memory>
#include <unordered_map>

#include "agent/sources/level_zero/devices.h"
#include "agent/sources/level_zero/harvest.h"

namespace fleetprof::agent::level_zero {

// The arguments of an append. Leave at 0 what does not apply.
struct Request {
  WorkKind kind = WorkKind::kKernel;
  ze_kernel_handle_t kernel = nullptr;
  const ze_group_count_t* groups = nullptr;
  uint64_t bytes = 0;
  const void* from = nullptr;  // Null for an image.
  const void* to = nullptr;
  bool is_cooperative = false;
};

class Describer {
 public:
  Describer(const Api& api, const Devices& devices) : api_(api), devices_(devices) {}

  Command Describe(const Request& request, ze_context_handle_t context, uint16_t device);

  // No call tells a kernel's group size, so one that was set before the capture stays unknown.
  void SetGroupSize(ze_kernel_handle_t kernel, const std::array<uint32_t, 3>& size);

  void Forget(ze_kernel_handle_t kernel) { kernels_.erase(kernel); }
  void Clear() { kernels_ = {}; }

 private:
  struct Kernel {
    std::shared_ptr<const KernelName> name;
    std::array<uint16_t, 3> block{};
    uint32_t local_bytes = 0;
  };

  struct Place {
    MemoryKind kind;
    ze_device_handle_t device;
  };

  Kernel& Find(ze_kernel_handle_t handle);
  Place Locate(ze_context_handle_t context, const void* memory) const;

  const Api& api_;
  const Devices& devices_;
  std::unordered_map<ze_kernel_handle_t, Kernel> kernels_;
};

}  // namespace fleetprof::agent::level_zero

#endif  // FLEETPROF_AGENT_SOURCES_LEVEL_ZERO_DESCRIBER_H_
