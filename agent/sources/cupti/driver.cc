#include "agent/sources/cupti/driver.h"

#include <unistd.h>

#include <array>

#include "agent/sources/loaded_library.h"

namespace fleetprof::agent::cupti {

bool Driver::IsLoaded(ForkGate& fork_gate) { return FindExport(fork_gate, "cuDeviceGetCount").has_value(); }

const char* Driver::ExplainAbsence(ForkGate& fork_gate) {
  // The second is WSL's.
  const bool has_device = access("/dev/nvidiactl", F_OK) == 0 || access("/dev/dxg", F_OK) == 0;
  if (has_device || !FindExport(fork_gate, "cudaRuntimeGetVersion")) return kAbsent;
  return "CUDA's runtime is loaded, but the process sees no NVIDIA driver (/dev/nvidiactl). Install it, or give the "
         "container a GPU: `docker run --gpus all`, or the resource nvidia.com/gpu";
}

absl::StatusOr<Driver> Driver::Bind(ForkGate& fork_gate) {
  const auto found = FindExport(fork_gate, "cuDeviceGetCount");
  if (!found) return absl::UnavailableError(kAbsent);
  absl::StatusOr<LoadedLibrary> library = LoadedLibrary::Pin(found->path);
  if (!library.ok()) return absl::UnavailableError(kAbsent);
  Driver driver;
  library->Require("cuDriverGetVersion", driver.get_version_);
  library->Require("cuDeviceGetCount", driver.get_count_);
  library->Require("cuDeviceGet", driver.get_device_);
  library->Require("cuDeviceGetName", driver.get_name_);
  library->Require("cuDeviceGetAttribute", driver.get_attribute_);
  library->Require("cuDeviceTotalMem_v2", driver.get_memory_);
  if (library->missing().empty()) return driver;
  return absl::FailedPreconditionError("CUDA's driver, " + found->path + ", has no " + library->missing());
}

bool Driver::IsInitialised() const {
  int count = 0;
  return get_count_(&count) == CUDA_SUCCESS && count > 0;
}

int Driver::Version() const {
  int version = 0;
  get_version_(&version);
  return version;
}

std::map<uint16_t, DeviceInfo> Driver::Devices() const {
  std::map<uint16_t, DeviceInfo> devices;
  int count = 0;
  get_count_(&count);
  for (int ordinal = 0; ordinal < count; ++ordinal) {
    CUdevice device = 0;
    if (get_device_(&device, ordinal) != CUDA_SUCCESS) continue;
    const auto ask = [&](CUdevice_attribute attribute) {
      int value = 0;
      return get_attribute_(&value, attribute, device) == CUDA_SUCCESS ? static_cast<uint32_t>(value) : 0;
    };
    std::array<char, 256> name{};
    size_t memory_bytes = 0;
    get_name_(name.data(), name.size() - 1, device);
    get_memory_(&memory_bytes, device);
    // The memory moves its bus's width twice in each cycle.
    const uint64_t bits_per_second =
        uint64_t{2000} * ask(CU_DEVICE_ATTRIBUTE_MEMORY_CLOCK_RATE) * ask(CU_DEVICE_ATTRIBUTE_GLOBAL_MEMORY_BUS_WIDTH);
    devices[static_cast<uint16_t>(ordinal)] = {
        .vendor = "Nvidia",
        .name = name.data(),
        .clock_khz = ask(CU_DEVICE_ATTRIBUTE_CLOCK_RATE),
        .cores = ask(CU_DEVICE_ATTRIBUTE_MULTIPROCESSOR_COUNT),
        .major = ask(CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MAJOR),
        .minor = ask(CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MINOR),
        .memory_bytes = memory_bytes,
        .memory_bytes_per_second = bits_per_second / 8,
        .warp_threads = ask(CU_DEVICE_ATTRIBUTE_WARP_SIZE),
        .max_threads = ask(CU_DEVICE_ATTRIBUTE_MAX_THREADS_PER_MULTIPROCESSOR),
        .max_blocks = ask(CU_DEVICE_ATTRIBUTE_MAX_BLOCKS_PER_MULTIPROCESSOR),
        .registers = ask(CU_DEVICE_ATTRIBUTE_MAX_REGISTERS_PER_MULTIPROCESSOR),
        .shared_bytes = ask(CU_DEVICE_ATTRIBUTE_MAX_SHARED_MEMORY_PER_MULTIPROCESSOR),
        .reserved_shared_bytes = ask(CU_DEVICE_ATTRIBUTE_RESERVED_SHARED_MEMORY_PER_BLOCK)};
  }
  return devices;
}

}  // namespace fleetprof::agent::cupti
