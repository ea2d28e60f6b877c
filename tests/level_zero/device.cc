// The stand-in's devices, contexts, memory and kernels. There are two devices, and the second has two sub-devices.

#include <algorithm>
#include <array>
#include <cstdio>
#include <cstring>
#include <ctime>

#include "tests/level_zero/objects.h"

namespace standin {
namespace {

constexpr int64_t kTicksPerSecond = 19'200'000;

// Only their addresses matter.
std::array<std::array<void*, 8>, 5> handles;

int NumberOf(ze_device_handle_t device) {
  return static_cast<int>(reinterpret_cast<decltype(&handles[0])>(device) - &handles[1]);
}

template <typename Handle>
ze_result_t Hand(int first, uint32_t available, uint32_t* count, Handle* out) {
  *count = *count == 0 ? available : std::min(*count, available);
  for (uint32_t i = 0; out != nullptr && i < *count; ++i) out[i] = reinterpret_cast<Handle>(&handles[first + i]);
  return kOk;
}

int64_t RawNanos() {
  timespec now{};
  clock_gettime(CLOCK_MONOTONIC_RAW, &now);
  return now.tv_sec * 1'000'000'000 + now.tv_nsec;
}

const int64_t kLoaded = RawNanos();

uint32_t KernelBits() { return kIsEmpty || Value("kernel_bits") == 0 ? 32 : Value("kernel_bits"); }

uint64_t TicksAt(ze_device_handle_t device, int64_t raw_ns) {
  const double rate = 1 + static_cast<double>(Value("drift_ppm")) / 1e6;
  const auto elapsed = static_cast<uint64_t>(static_cast<double>(raw_ns - kLoaded) * rate * kTicksPerSecond / 1e9);
  return Value("first_tick") + uint64_t{123'456'789} * NumberOf(device) + elapsed;
}

struct Allocation : Object {
  ~Allocation() override { std::free(memory); }

  char* memory = nullptr;
  size_t size = 0;
  uint64_t id = 0;
  ze_device_handle_t device = nullptr;
};

std::mutex memory_mutex;
std::map<const void*, Allocation*>& allocations = *new std::map<const void*, Allocation*>;

ze_result_t Allocate(ze_context_handle_t context, size_t size, ze_device_handle_t device, void** memory) {
  static uint64_t last_id = 0;
  void* handle = nullptr;
  RequireAlive(context);
  auto& allocation = Make<Allocation>("allocations", context, &handle);
  const std::lock_guard lock(memory_mutex);
  *memory = allocation.memory = static_cast<char*>(std::calloc(size, 1));
  allocation.size = size;
  allocation.id = ++last_id;
  allocation.device = device;
  allocations[*memory] = &allocation;
  return kOk;
}

std::vector<Object*>& free_contexts = *new std::vector<Object*>;

}  // namespace

// The bits that are not valid are not zero.
uint64_t KernelTicks(ze_device_handle_t device) {
  const uint64_t valid = ~uint64_t{0} >> (64 - KernelBits());
  return (TicksAt(device, RawNanos()) & valid) | (0xA5A5A5A5A5A5A5A5 & ~valid);
}

void Fill(ze_driver_dditable_t& table) {
  table.pfnGet = [](uint32_t* count, ze_driver_handle_t* drivers) { return Hand(0, 1, count, drivers); };
  table.pfnGetApiVersion = [](ze_driver_handle_t, ze_api_version_t* version) {
    *version = ZE_API_VERSION_CURRENT;
    return kOk;
  };
  table.pfnGetProperties = [](auto...) { return kOk; };
  table.pfnGetExtensionProperties = [](ze_driver_handle_t, uint32_t* count, auto) {
    *count = 0;
    return kOk;
  };
}

void Fill(ze_device_dditable_t& table) {
  using Device = ze_device_handle_t;
  table.pfnGet = [](ze_driver_handle_t, uint32_t* count, Device* devices) { return Hand(1, 2, count, devices); };
  table.pfnGetSubDevices = [](Device device, uint32_t* count, Device* parts) {
    return Hand(3, NumberOf(device) == 1 ? 2 : 0, count, parts);
  };
  table.pfnGetProperties = [](Device device, ze_device_properties_t* card) {
    const bool in_hertz = card->stype == ZE_STRUCTURE_TYPE_DEVICE_PROPERTIES_1_2 && Value("old_driver") == 0;
    *card = {.stype = card->stype,
             .type = ZE_DEVICE_TYPE_GPU,
             .coreClockRate = 1600,
             .numSubslicesPerSlice = 16,
             .numSlices = 4,
             .timerResolution = in_hertz ? kTicksPerSecond : uint64_t{1'000'000'000 / kTicksPerSecond},
             .timestampValidBits = 64,
             .kernelTimestampValidBits = KernelBits()};
    std::snprintf(card->name, sizeof card->name, "Stand-in XPU %d", NumberOf(device));
    return kOk;
  };
  table.pfnGetMemoryProperties = [](Device, uint32_t* count, ze_device_memory_properties_t* memories) {
    *count = 1;
    if (memories != nullptr) memories->totalSize = uint64_t{48} << 30;
    return kOk;
  };
  table.pfnGetCommandQueueGroupProperties = [](Device, uint32_t* count, ze_command_queue_group_properties_t* groups) {
    *count = 2;
    if (groups == nullptr) return kOk;
    groups[0].flags = ZE_COMMAND_QUEUE_GROUP_PROPERTY_FLAG_COMPUTE | ZE_COMMAND_QUEUE_GROUP_PROPERTY_FLAG_COPY;
    groups[kCopyOnlyOrdinal].flags = ZE_COMMAND_QUEUE_GROUP_PROPERTY_FLAG_COPY;
    return kOk;
  };
  table.pfnGetGlobalTimestamps = [](Device device, uint64_t* host, uint64_t* ticks) {
    *host = RawNanos();
    *ticks = TicksAt(device, static_cast<int64_t>(*host));
    return kOk;
  };
}

void Fill(ze_context_dditable_t& table) {
  table.pfnCreate = [](ze_driver_handle_t, const ze_context_desc_t*, ze_context_handle_t* context) {
    if (free_contexts.empty()) free_contexts.push_back(new Object);
    Register(free_contexts.back(), "contexts", nullptr);
    *context = reinterpret_cast<ze_context_handle_t>(free_contexts.back());
    free_contexts.pop_back();
    return kOk;
  };
  table.pfnDestroy = [](ze_context_handle_t context) {
    const std::lock_guard lock(memory_mutex);
    std::erase_if(allocations, [&](const auto& entry) { return entry.second->context == context; });
    free_contexts.push_back(&Get<Object>(context));
    return Destroy(context);
  };
}

void Fill(ze_mem_dditable_t& table) {
  table.pfnAllocHost = [](ze_context_handle_t context, auto, size_t size, size_t, void** memory) {
    return Allocate(context, size, nullptr, memory);
  };
  table.pfnAllocDevice = [](ze_context_handle_t context, auto, size_t size, size_t, ze_device_handle_t device,
                            void** memory) { return Allocate(context, size, device, memory); };
  table.pfnFree = [](ze_context_handle_t, void* memory) {
    const std::lock_guard lock(memory_mutex);
    const auto found = allocations.extract(memory);
    Require(!found.empty(), "memory was freed that is not allocated");
    return Destroy(found.mapped());
  };
  table.pfnGetAllocProperties = [](ze_context_handle_t context, const void* memory,
                                   ze_memory_allocation_properties_t* found, ze_device_handle_t* device) {
    RequireAlive(context);
    const std::lock_guard lock(memory_mutex);
    const auto after = allocations.upper_bound(memory);
    const Allocation* const allocation = after != allocations.begin() ? std::prev(after)->second : nullptr;
    found->type = ZE_MEMORY_TYPE_UNKNOWN;
    if (allocation == nullptr || memory >= allocation->memory + allocation->size) return kOk;
    found->type = allocation->device != nullptr ? ZE_MEMORY_TYPE_DEVICE : ZE_MEMORY_TYPE_HOST;
    found->id = allocation->id;
    if (device != nullptr) *device = allocation->device;
    return kOk;
  };
}

void Fill(ze_module_dditable_t& table) {
  table.pfnCreate = [](ze_context_handle_t context, auto, auto, ze_module_handle_t* module, auto) {
    Make<Object>("modules", context, module);
    return kOk;
  };
  table.pfnDestroy = [](auto module) { return Destroy(module); };
}

void Fill(ze_kernel_dditable_t& table) {
  table.pfnCreate = [](ze_module_handle_t module, const ze_kernel_desc_t* wanted, ze_kernel_handle_t* kernel) {
    Make<Kernel>("kernels", Get<Object>(module).context, kernel).name = wanted->pKernelName;
    return kOk;
  };
  table.pfnDestroy = [](auto kernel) { return Destroy(kernel); };
  table.pfnSetGroupSize = [](auto...) { return kOk; };
  table.pfnSetArgumentValue = [](ze_kernel_handle_t kernel, uint32_t index, size_t size, const void* value) {
    std::memcpy(&(Get<Kernel>(kernel).arguments[index] = 0), value, std::min<size_t>(size, 8));
    return kOk;
  };
  table.pfnGetProperties = [](ze_kernel_handle_t, ze_kernel_properties_t* found) {
    found->localMemSize = 2048;
    return kOk;
  };
  table.pfnGetName = [](ze_kernel_handle_t kernel, size_t* size, char* name) {
    const std::string& own = Get<Kernel>(kernel).name;
    if (name != nullptr) std::snprintf(name, *size, "%s", own.c_str());
    *size = own.size() + 1;
    return kOk;
  };
}

}  // namespace standin
