#include "agent/sources/level_zero/describer.h"

#include <algorithm>
#include <cstring>

namespace fleetprof::agent::level_zero {
namespace {

std::array<uint16_t, 3> Narrow(const std::array<uint32_t, 3>& size) {
  std::array<uint16_t, 3> narrow{};
  std::ranges::transform(size, narrow.begin(), [](uint32_t side) { return std::min<uint32_t>(side, UINT16_MAX); });
  return narrow;
}

bool IsHosts(MemoryKind kind) { return kind == MemoryKind::kPageable || kind == MemoryKind::kPinned; }

}  // namespace

Describer::Kernel& Describer::Find(ze_kernel_handle_t handle) {
  Kernel& kernel = kernels_[handle];
  if (kernel.name != nullptr) return kernel;
  size_t size = 0;
  std::string name(handle != nullptr && Ok(api_.zeKernelGetName(handle, &size, nullptr)) ? size : 0, '\0');
  if (!name.empty()) api_.zeKernelGetName(handle, &size, name.data());
  name.resize(std::strlen(name.c_str()));
  kernel.name = std::make_shared<KernelName>(std::move(name));
  ze_kernel_properties_t found{.stype = ZE_STRUCTURE_TYPE_KERNEL_PROPERTIES};
  if (handle == nullptr || !Ok(api_.zeKernelGetProperties(handle, &found))) return kernel;
  kernel.block = Narrow({found.requiredGroupSizeX, found.requiredGroupSizeY, found.requiredGroupSizeZ});
  kernel.local_bytes = found.localMemSize;
  return kernel;
}

void Describer::SetGroupSize(ze_kernel_handle_t kernel, const std::array<uint32_t, 3>& size) {
  Find(kernel).block = Narrow(size);
}

Describer::Place Describer::Locate(ze_context_handle_t context, const void* memory) const {
  if (memory == nullptr) return {MemoryKind::kArray};
  ze_memory_allocation_properties_t found{.stype = ZE_STRUCTURE_TYPE_MEMORY_ALLOCATION_PROPERTIES};
  ze_device_handle_t device = nullptr;
  api_.zeMemGetAllocProperties(context, memory, &found, &device);
  if (found.type == ZE_MEMORY_TYPE_DEVICE) return {MemoryKind::kDevice, device};
  if (found.type == ZE_MEMORY_TYPE_SHARED) return {MemoryKind::kManaged};
  return {found.type == ZE_MEMORY_TYPE_HOST ? MemoryKind::kPinned : MemoryKind::kPageable};
}

Command Describer::Describe(const Request& request, ze_context_handle_t context, uint16_t device) {
  Command command{{.bytes = request.bytes, .device = device, .kind = request.kind}};
  Work& work = command.work;
  if (request.kind == WorkKind::kKernel) {
    const Kernel& kernel = Find(request.kernel);
    command.kernel = kernel.name;
    work.block = kernel.block;
    work.static_shared_bytes = kernel.local_bytes;
    if (request.groups != nullptr)
      work.grid = {request.groups->groupCountX, request.groups->groupCountY, request.groups->groupCountZ};
  } else if (request.kind == WorkKind::kFill) {
    work.to = Locate(context, request.to).kind;
  } else if (request.kind == WorkKind::kCopy) {
    const Place from = Locate(context, request.from);
    const Place to = Locate(context, request.to);
    work.from = from.kind;
    work.to = to.kind;
    work.to_device = devices_.NumberOf(to.device).value_or(device);
    const bool crosses = from.device != nullptr && to.device != nullptr && from.device != to.device;
    const Direction between_devices = crosses ? Direction::kPeerToPeer : Direction::kDeviceToDevice;
    work.direction = IsHosts(from.kind) ? (IsHosts(to.kind) ? Direction::kOther : Direction::kHostToDevice)
                                        : (IsHosts(to.kind) ? Direction::kDeviceToHost : between_devices);
  }
  return command;
}

}  // namespace fleetprof::agent::level_zero
