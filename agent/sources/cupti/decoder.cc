#include "agent/sources/cupti/decoder.h"

#include <sys/uio.h>
#include <unistd.h>

#include <array>
#include <cerrno>
#include <cstdlib>
#include <cstring>

#include "absl/strings/str_cat.h"

namespace fleetprof::agent::cupti {
namespace {

constexpr size_t kLongestName = 64 * 1024;

// A newer release may put a value in an enum that our header's type cannot hold, so those are read as numbers.
uint32_t EnumAt(const CUpti_Activity& record, size_t offset) {
  uint32_t number = 0;
  std::memcpy(&number, reinterpret_cast<const char*>(&record) + offset, sizeof number);
  return number;
}

uint32_t KindOf(const CUpti_Activity& record) { return EnumAt(record, offsetof(CUpti_Activity, kind)); }

template <typename Visit>
bool Walk(const Library& library, std::span<char> buffer, Visit visit) {
  CUpti_Activity* record = nullptr;
  CUptiResult result = CUPTI_SUCCESS;
  while ((result = library.next_record(reinterpret_cast<uint8_t*>(buffer.data()), buffer.size(), &record)) ==
         CUPTI_SUCCESS) {
    visit(*record);
  }
  return result == CUPTI_ERROR_MAX_LIMIT_REACHED;
}

// Two windows may reach the same record, and only one may free it.
void FreeOwned(const Library& library, CUpti_Activity& record) {
  if (KindOf(record) != CUPTI_ACTIVITY_KIND_OVERHEAD || library.version < kCuda12_4) return;
  auto** const owned =
      reinterpret_cast<void**>(reinterpret_cast<char*>(&record) + offsetof(CUpti_ActivityOverhead3, overheadData));
  std::free(__atomic_exchange_n(owned, nullptr, __ATOMIC_RELAXED));
}

// A kernel's name is CUPTI's memory, which is gone if another tool has finalized it. The kernel reads it for us, and
// gives an error where we would crash.
std::string ReadName(uint64_t address) {
  std::string name;
  std::array<char, 4096> page;
  while (address != 0 && name.size() < kLongestName) {
    const size_t size = page.size() - address % page.size();
    const iovec to{page.data(), size};
    const iovec from{reinterpret_cast<void*>(address), size};
    if (process_vm_readv(getpid(), &to, 1, &from, 1, 0) < 0) {
      if (errno == EFAULT) break;
      // A sandbox forbids the call.
      const auto* const text = reinterpret_cast<const char*>(address);
      return name.append(text, strnlen(text, kLongestName));
    }
    const size_t length = strnlen(page.data(), size);
    name.append(page.data(), length);
    address = length < size ? 0 : address + size;
  }
  return name.empty() ? "(unknown kernel)" : name;
}

Direction DirectionOf(uint8_t copy_kind) {
  switch (copy_kind) {
    case CUPTI_ACTIVITY_MEMCPY_KIND_HTOD:
    case CUPTI_ACTIVITY_MEMCPY_KIND_HTOA:
      return Direction::kHostToDevice;
    case CUPTI_ACTIVITY_MEMCPY_KIND_DTOH:
    case CUPTI_ACTIVITY_MEMCPY_KIND_ATOH:
      return Direction::kDeviceToHost;
    case CUPTI_ACTIVITY_MEMCPY_KIND_DTOD:
    case CUPTI_ACTIVITY_MEMCPY_KIND_ATOA:
    case CUPTI_ACTIVITY_MEMCPY_KIND_ATOD:
    case CUPTI_ACTIVITY_MEMCPY_KIND_DTOA:
      return Direction::kDeviceToDevice;
    case CUPTI_ACTIVITY_MEMCPY_KIND_PTOP:
      return Direction::kPeerToPeer;
    default:
      return Direction::kOther;
  }
}

MemoryKind MemoryOf(uint32_t kind) {
  static_assert(static_cast<int>(MemoryKind::kPinned) == CUPTI_ACTIVITY_MEMORY_KIND_PINNED &&
                static_cast<int>(MemoryKind::kManagedStatic) == CUPTI_ACTIVITY_MEMORY_KIND_MANAGED_STATIC);
  return kind <= CUPTI_ACTIVITY_MEMORY_KIND_MANAGED_STATIC ? static_cast<MemoryKind>(kind) : MemoryKind::kUnknown;
}

std::string SyncName(uint64_t type) {
  constexpr std::array kNames = {"Synchronisation", "Event Sync", "Stream Wait Event", "Stream Sync", "Context Sync"};
  static_assert(CUPTI_ACTIVITY_SYNCHRONIZATION_TYPE_CONTEXT_SYNCHRONIZE == kNames.size() - 1);
  return kNames[type < kNames.size() ? type : 0];
}

std::string OverheadName(uint64_t kind) {
  switch (kind) {
    case CUPTI_ACTIVITY_OVERHEAD_DRIVER_COMPILER:
      return "Driver compiler";
    case CUPTI_ACTIVITY_OVERHEAD_CUPTI_BUFFER_FLUSH:
      return "CUPTI buffer flush";
    case CUPTI_ACTIVITY_OVERHEAD_CUPTI_INSTRUMENTATION:
      return "CUPTI instrumentation";
    case CUPTI_ACTIVITY_OVERHEAD_CUPTI_RESOURCE:
      return "CUPTI resource";
    case CUPTI_ACTIVITY_OVERHEAD_RUNTIME_TRIGGERED_MODULE_LOADING:
      return "Module loading";
    case CUPTI_ACTIVITY_OVERHEAD_LAZY_FUNCTION_LOADING:
      return "Lazy function loading";
    case CUPTI_ACTIVITY_OVERHEAD_COMMAND_BUFFER_FULL:
      return "Command buffer full";
    case CUPTI_ACTIVITY_OVERHEAD_ACTIVITY_BUFFER_REQUEST:
      return "CUPTI buffer request";
    default:
      return absl::StrCat("Overhead of kind ", kind);
  }
}

class Decoder : public DeviceDecoder {
 public:
  Decoder(const Library& library, bool trust_graph_ids) : library_(library), trust_graph_ids_(trust_graph_ids) {}

  bool Decode(std::span<char> buffer, absl::FunctionRef<void(const DeviceRecord&)> take) override {
    return Walk(library_, buffer, [&](CUpti_Activity& raw) {
      if (DeviceRecord record; Convert(raw, record)) take(record);
      FreeOwned(library_, raw);
    });
  }

  std::string Name(WorkKind kind, uint64_t key) override {
    if (kind == WorkKind::kKernel) return ReadName(key);
    if (kind == WorkKind::kSync) return SyncName(key);
    return kind == WorkKind::kOverhead ? OverheadName(key) : CallName(key);
  }

 private:
  std::string CallName(uint64_t key) const {
    const char* given = nullptr;
    const auto id = static_cast<uint32_t>(key);
    if (library_.callback_name(static_cast<CUpti_CallbackDomain>(key >> 32), id, &given) != CUPTI_SUCCESS ||
        given == nullptr) {
      return absl::StrCat("CUDA call ", id);
    }
    // "cudaLaunchKernel_v7000" has the release that brought it. "cuMemAlloc_v2" is the function's real name.
    const std::string name = given;
    const size_t release = name.rfind("_v");
    const bool has_release = release != std::string::npos && name.size() - release >= 6 &&
                             name.find_first_not_of("0123456789", release + 2) == std::string::npos;
    return has_release ? name.substr(0, release) : name;
  }

  template <typename Raw>
  const Raw& OnDevice(const CUpti_Activity& any, WorkKind kind, DeviceRecord& record) const {
    const auto& raw = reinterpret_cast<const Raw&>(any);
    record.start = raw.start;
    record.end = raw.end;
    record.correlation = raw.graphId == 0 || trust_graph_ids_ ? raw.correlationId : 0;
    record.work.kind = kind;
    record.work.device = static_cast<uint16_t>(raw.deviceId);
    record.work.context = raw.contextId;
    record.work.queue = raw.streamId;
    record.work.graph = raw.graphId;
    return raw;
  }

  template <typename Raw>
  const Raw& Copy(const CUpti_Activity& any, DeviceRecord& record) const {
    const Raw& raw = OnDevice<Raw>(any, WorkKind::kCopy, record);
    record.work.bytes = raw.bytes;
    record.work.direction = DirectionOf(raw.copyKind);
    record.work.from = MemoryOf(raw.srcKind);
    record.work.to = MemoryOf(raw.dstKind);
    return raw;
  }

  template <typename Raw>
  static const Raw& OnHost(const CUpti_Activity& any, WorkKind kind, DeviceRecord& record) {
    const auto& raw = reinterpret_cast<const Raw&>(any);
    record.start = raw.start;
    record.end = raw.end;
    record.work.kind = kind;
    return raw;
  }

  // False for a kind that we never asked for, which another tool has left on.
  bool Convert(const CUpti_Activity& any, DeviceRecord& record) const {
    Work& work = record.work;
    switch (KindOf(any)) {
      case CUPTI_ACTIVITY_KIND_CONCURRENT_KERNEL: {
        const auto& raw = OnDevice<CUpti_ActivityKernel9>(any, WorkKind::kKernel, record);
        work.name_key = reinterpret_cast<uintptr_t>(raw.name);
        work.grid = {static_cast<uint32_t>(raw.gridX), static_cast<uint32_t>(raw.gridY),
                     static_cast<uint32_t>(raw.gridZ)};
        work.block = {static_cast<uint16_t>(raw.blockX), static_cast<uint16_t>(raw.blockY),
                      static_cast<uint16_t>(raw.blockZ)};
        work.registers = raw.registersPerThread;
        work.static_shared_bytes = raw.staticSharedMemory;
        work.dynamic_shared_bytes = raw.dynamicSharedMemory;
        return true;
      }
      case CUPTI_ACTIVITY_KIND_MEMCPY:
        work.to_device = static_cast<uint16_t>(Copy<CUpti_ActivityMemcpy5>(any, record).deviceId);
        return true;
      case CUPTI_ACTIVITY_KIND_MEMCPY2:
        work.to_device = static_cast<uint16_t>(Copy<CUpti_ActivityMemcpyPtoP4>(any, record).dstDeviceId);
        return true;
      case CUPTI_ACTIVITY_KIND_MEMSET: {
        const auto& raw = OnDevice<CUpti_ActivityMemset4>(any, WorkKind::kFill, record);
        work.bytes = raw.bytes;
        work.to = MemoryOf(raw.memoryKind);
        return true;
      }
      case CUPTI_ACTIVITY_KIND_RUNTIME:
      case CUPTI_ACTIVITY_KIND_DRIVER: {
        const auto& raw = OnHost<CUpti_ActivityAPI>(any, WorkKind::kCall, record);
        const uint64_t domain =
            KindOf(any) == CUPTI_ACTIVITY_KIND_DRIVER ? CUPTI_CB_DOMAIN_DRIVER_API : CUPTI_CB_DOMAIN_RUNTIME_API;
        work.name_key = domain << 32 | raw.cbid;
        work.queue = raw.threadId;
        record.correlation = raw.correlationId;
        return true;
      }
      case CUPTI_ACTIVITY_KIND_SYNCHRONIZATION: {
        const auto& raw = OnHost<CUpti_ActivitySynchronization>(any, WorkKind::kSync, record);
        work.name_key = EnumAt(any, offsetof(CUpti_ActivitySynchronization, type));
        work.queue = raw.streamId != CUPTI_SYNCHRONIZATION_INVALID_VALUE ? raw.streamId : 0;
        return true;
      }
      case CUPTI_ACTIVITY_KIND_OVERHEAD:
        OnHost<CUpti_ActivityOverhead>(any, WorkKind::kOverhead, record);
        work.name_key = EnumAt(any, offsetof(CUpti_ActivityOverhead, overheadKind));
        return true;
      default:
        return false;
    }
  }

  const Library library_;
  const bool trust_graph_ids_;
};

}  // namespace

std::unique_ptr<DeviceDecoder> MakeDecoder(const Library& library, bool trust_graph_ids) {
  return std::make_unique<Decoder>(library, trust_graph_ids);
}

uint64_t CountRecords(const Library& library, std::span<char> buffer, bool is_discarded) {
  uint64_t count = 0;
  Walk(library, buffer, [&](CUpti_Activity& record) {
    ++count;
    if (is_discarded) FreeOwned(library, record);
  });
  return count;
}

}  // namespace fleetprof::agent::cupti
