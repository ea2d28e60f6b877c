// Intel's first GPU, through Level Zero. Its graph is a regular list that is executed again.

#include <ze_api.h>

#include <array>
#include <cstdio>
#include <cstring>
#include <vector>

#include "cli/device_check/device.h"
#include "cli/device_check/known_work.h"

namespace fleetprof::cli {
namespace {

// SPIR-V for: kernel void fleetprof_add_one(global uint* word) { *word += 1; }
std::vector<uint32_t> Spirv() {
  enum Id : uint8_t { kVoid = 1, kUint, kPointer, kSignature, kOne, kFunction, kWord, kBlock, kOld, kNew, kIdCount };
  std::vector<uint32_t> words = {0x07230203, 0x00010000, 0, kIdCount, 0};
  const auto add = [&](uint32_t operation, const std::vector<uint32_t>& operands) {
    words.push_back(static_cast<uint32_t>(operands.size() + 1) << 16 | operation);
    words.insert(words.end(), operands.begin(), operands.end());
  };
  std::vector<uint32_t> entry = {6, kFunction};
  entry.resize(2 + (sizeof known_work::kKernel + 3) / 4);
  std::memcpy(&entry[2], known_work::kKernel, sizeof known_work::kKernel);
  add(17, {4});                                // Capability: addresses
  add(17, {6});                                // Capability: kernel
  add(14, {2, 2});                             // MemoryModel: 64-bit, OpenCL
  add(15, entry);                              // EntryPoint
  add(19, {kVoid});                            // TypeVoid
  add(21, {kUint, 32, 0});                     // TypeInt
  add(32, {kPointer, 5, kUint});               // TypePointer, to global memory
  add(33, {kSignature, kVoid, kPointer});      // TypeFunction
  add(43, {kUint, kOne, 1});                   // Constant
  add(54, {kVoid, kFunction, 0, kSignature});  // Function
  add(55, {kPointer, kWord});                  // FunctionParameter
  add(248, {kBlock});                          // Label
  add(61, {kUint, kOld, kWord});               // Load
  add(128, {kUint, kNew, kOld, kOne});         // IAdd
  add(62, {kWord, kNew});                      // Store
  add(253, {});                                // Return
  add(56, {});                                 // FunctionEnd
  return words;
}

void Check(const char* call, ze_result_t result) {
  if (result == ZE_RESULT_SUCCESS) return;
  std::array<char, 16> code{};
  std::snprintf(code.data(), code.size(), "%#x", static_cast<unsigned>(result));
  Fail(std::string(call) + " failed with " + code.data() +
       (result == ZE_RESULT_ERROR_UNINITIALIZED ? ": there is no driver" : ""));
}

#define ZE(name, ...) Check(#name, FLEETPROF_FIND(loader_, name)(__VA_ARGS__))

constexpr ze_group_count_t kOneGroup = {1, 1, 1};

class Xpu final : public Device {
 public:
  Xpu() {
    ze_driver_handle_t driver = nullptr;
    uint32_t count = 1;
    ZE(zeInit, ZE_INIT_FLAG_GPU_ONLY);
    ZE(zeDriverGet, &count, &driver);
    ZE(zeDeviceGet, driver, &count, &device_);
    if (count == 0) Fail("Level Zero has no device");
    const ze_context_desc_t context{ZE_STRUCTURE_TYPE_CONTEXT_DESC};
    ZE(zeContextCreate, driver, &context, &context_);
    MakeQueues();
    MakeKernel();
  }

  void Clear() override {
    constexpr char kZero = 0;
    ZE(zeCommandListAppendMemoryFill, immediate_, word_, &kZero, 1, sizeof(uint32_t), nullptr, 0, nullptr);
  }

  void Upload(uint32_t number) override {
    *static_cast<uint32_t*>(on_host_) = number;
    ZE(zeCommandListAppendMemoryCopy, immediate_, word_, on_host_, sizeof number, nullptr, 0, nullptr);
  }

  void Launch() override { Launch(immediate_); }

  // It is recorded now, since one from before the capture cannot be timed.
  void LaunchGraphs() override {
    const ze_command_list_desc_t wanted{ZE_STRUCTURE_TYPE_COMMAND_LIST_DESC, nullptr, ordinal_,
                                        ZE_COMMAND_LIST_FLAG_IN_ORDER};
    ze_command_list_handle_t list = nullptr;
    ZE(zeCommandListCreate, context_, device_, &wanted, &list);
    for (uint32_t node = 0; node < known_work::kGraphNodes; ++node) Launch(list);
    ZE(zeCommandListClose, list);
    ZE(zeCommandListHostSynchronize, immediate_, UINT64_MAX);
    for (uint32_t launch = 0; launch < known_work::kGraphLaunches; ++launch) {
      ZE(zeCommandQueueExecuteCommandLists, queue_, 1, &list, nullptr);
      ZE(zeCommandQueueSynchronize, queue_, UINT64_MAX);
    }
    ZE(zeCommandListDestroy, list);
  }

  // It waits for an event of its own, which the tracer must see to.
  uint32_t Download() override {
    ZE(zeCommandListAppendMemoryCopy, immediate_, on_host_, word_, sizeof(uint32_t), downloaded_, 0, nullptr);
    ZE(zeEventHostSynchronize, downloaded_, UINT64_MAX);
    ZE(zeEventHostReset, downloaded_);
    return *static_cast<uint32_t*>(on_host_);
  }

 private:
  void MakeQueues() {
    uint32_t count = 0;
    ZE(zeDeviceGetCommandQueueGroupProperties, device_, &count, nullptr);
    std::vector<ze_command_queue_group_properties_t> groups(count, {ZE_STRUCTURE_TYPE_COMMAND_QUEUE_GROUP_PROPERTIES});
    ZE(zeDeviceGetCommandQueueGroupProperties, device_, &count, groups.data());
    while (ordinal_ < count && (groups[ordinal_].flags & ZE_COMMAND_QUEUE_GROUP_PROPERTY_FLAG_COMPUTE) == 0) ++ordinal_;
    ze_command_queue_desc_t queue{
        .stype = ZE_STRUCTURE_TYPE_COMMAND_QUEUE_DESC, .ordinal = ordinal_, .mode = ZE_COMMAND_QUEUE_MODE_ASYNCHRONOUS};
    ZE(zeCommandQueueCreate, context_, device_, &queue, &queue_);
    queue.flags = ZE_COMMAND_QUEUE_FLAG_IN_ORDER;
    ZE(zeCommandListCreateImmediate, context_, device_, &queue, &immediate_);
    const ze_event_pool_desc_t wanted{ZE_STRUCTURE_TYPE_EVENT_POOL_DESC, nullptr, ZE_EVENT_POOL_FLAG_HOST_VISIBLE, 1};
    const ze_event_desc_t event{.stype = ZE_STRUCTURE_TYPE_EVENT_DESC, .signal = ZE_EVENT_SCOPE_FLAG_HOST};
    ze_event_pool_handle_t pool = nullptr;
    ZE(zeEventPoolCreate, context_, &wanted, 0, nullptr, &pool);
    ZE(zeEventCreate, pool, &event, &downloaded_);
  }

  void MakeKernel() {
    const std::vector<uint32_t> code = Spirv();
    const ze_module_desc_t source{ZE_STRUCTURE_TYPE_MODULE_DESC,
                                  nullptr,
                                  ZE_MODULE_FORMAT_IL_SPIRV,
                                  code.size() * sizeof code[0],
                                  reinterpret_cast<const uint8_t*>(code.data()),
                                  ""};
    const ze_kernel_desc_t kernel{.stype = ZE_STRUCTURE_TYPE_KERNEL_DESC, .pKernelName = known_work::kKernel};
    const ze_device_mem_alloc_desc_t on_device{ZE_STRUCTURE_TYPE_DEVICE_MEM_ALLOC_DESC};
    const ze_host_mem_alloc_desc_t on_host{ZE_STRUCTURE_TYPE_HOST_MEM_ALLOC_DESC};
    ze_module_handle_t module = nullptr;
    ZE(zeModuleCreate, context_, device_, &source, &module, nullptr);
    ZE(zeKernelCreate, module, &kernel, &kernel_);
    ZE(zeMemAllocDevice, context_, &on_device, sizeof(uint32_t), 64, device_, &word_);
    ZE(zeMemAllocHost, context_, &on_host, sizeof(uint32_t), 64, &on_host_);
    ZE(zeKernelSetGroupSize, kernel_, 1, 1, 1);
    ZE(zeKernelSetArgumentValue, kernel_, 0, sizeof word_, static_cast<const void*>(&word_));
  }

  void Launch(ze_command_list_handle_t list) {
    Check("zeCommandListAppendLaunchKernel", launch_(list, kernel_, &kOneGroup, nullptr, 0, nullptr));
  }

  void* const loader_ = OpenLibrary("libze_loader.so.1");
  decltype(&zeCommandListAppendLaunchKernel) const launch_ = FLEETPROF_FIND(loader_, zeCommandListAppendLaunchKernel);
  ze_device_handle_t device_ = nullptr;
  ze_context_handle_t context_ = nullptr;
  uint32_t ordinal_ = 0;
  ze_command_queue_handle_t queue_ = nullptr;
  ze_command_list_handle_t immediate_ = nullptr;
  ze_event_handle_t downloaded_ = nullptr;
  ze_kernel_handle_t kernel_ = nullptr;
  void* word_ = nullptr;
  void* on_host_ = nullptr;
};

}  // namespace

std::unique_ptr<Device> OpenXpu() { return std::make_unique<Xpu>(); }

}  // namespace fleetprof::cli
