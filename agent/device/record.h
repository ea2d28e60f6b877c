// One piece of a device's activity, in terms that no vendor owns.
#ifndef FLEETPROF_AGENT_DEVICE_RECORD_H_
#define FLEETPROF_AGENT_DEVICE_RECORD_H_

#include <array>
#include <cstdint>
#include <string>
#include <type_traits>

namespace fleetprof::agent {

enum class WorkKind : uint8_t {
  // On a device's queue.
  kKernel,
  kCopy,
  kFill,
  kBarrier,
  // On the host.
  kCall,      // A thread's call to the runtime or the driver. It may launch work.
  kSync,      // A wait for a queue, an event or a device.
  kOverhead,  // Time that the driver or its tracer took for itself.
};

constexpr bool IsOnDevice(WorkKind kind) { return kind <= WorkKind::kBarrier; }

enum class Direction : uint8_t { kOther, kHostToDevice, kDeviceToHost, kDeviceToDevice, kPeerToPeer };

enum class MemoryKind : uint8_t {
  kUnknown,
  kPageable,
  kPinned,
  kDevice,
  kArray,
  kManaged,
  kDeviceStatic,
  kManagedStatic
};

// All of a record that tends to repeat. Leave at 0 what does not apply.
struct Work {
  uint64_t name_key = 0;  // Whatever DeviceDecoder::Name needs. Copies, fills and barriers have no name.
  uint64_t bytes = 0;     // Of a copy or a fill.
  std::array<uint32_t, 3> grid{};
  std::array<uint16_t, 3> block{};
  uint16_t registers = 0;
  uint32_t static_shared_bytes = 0;
  uint32_t dynamic_shared_bytes = 0;
  uint32_t graph = 0;  // The graph that the work is a node of.
  uint32_t context = 0;
  uint32_t queue = 0;  // The stream or queue, or for a call its thread's id.
  uint16_t device = 0;
  uint16_t to_device = 0;  // Of a copy.
  WorkKind kind = WorkKind::kKernel;
  Direction direction = Direction::kOther;
  MemoryKind from = MemoryKind::kUnknown;
  MemoryKind to = MemoryKind::kUnknown;
};
static_assert(sizeof(Work) == 64 && std::has_unique_object_representations_v<Work>, "It is compared as bytes.");

struct DeviceRecord {
  Work work;
  uint64_t start = 0;  // On the vendor's clock. 0 if it was not timed.
  uint64_t end = 0;
  uint32_t correlation = 0;  // Shared by a call and the work that it launched. 0 for none.
};

// Leave at 0 what is not known.
struct DeviceInfo {
  std::string vendor;  // XProf knows "Nvidia" and "AMD".
  std::string name;
  int64_t clock_khz = 0;
  int64_t cores = 0;
  int64_t major = 0;
  int64_t minor = 0;
  uint64_t memory_bytes = 0;
  uint64_t memory_bytes_per_second = 0;

  // What one core holds at once, for a kernel's occupancy.
  uint32_t warp_threads = 0;
  uint32_t max_threads = 0;
  uint32_t max_blocks = 0;
  uint32_t registers = 0;
  uint32_t shared_bytes = 0;
  uint32_t reserved_shared_bytes = 0;  // For each block.
};

}  // namespace fleetprof::agent

#endif  // FLEETPROF_AGENT_DEVICE_RECORD_H_
