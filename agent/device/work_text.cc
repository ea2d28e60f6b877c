#include "agent/device/work_text.h"

#include <cxxabi.h>

#include <algorithm>
#include <array>
#include <cstdlib>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "trace/xplane_names.h"

namespace fleetprof::agent {
namespace {

std::string_view Spell(MemoryKind kind) {
  constexpr std::array kNames = {"unknown", "pageable", "pinned",        "device",
                                 "array",   "managed",  "device_static", "managed_static"};
  return kNames[static_cast<size_t>(kind) % kNames.size()];
}

uint64_t RoundUp(uint64_t value, uint64_t unit) { return (value + unit - 1) / unit * unit; }

}  // namespace

std::string Demangle(std::string name) {
  char* const plain =
      name.starts_with("_Z") ? __cxxabiv1::__cxa_demangle(name.c_str(), nullptr, nullptr, nullptr) : nullptr;
  if (plain != nullptr) name = plain;
  std::free(plain);
  return name;
}

std::string_view FixedName(const Work& work) {
  if (work.kind == WorkKind::kBarrier) return trace::xplane::kBarrier;
  // XProf's overview counts a copy as a transfer only under these spellings.
  constexpr std::array kCopies = {"MemcpyOther", "MemcpyHToD", "MemcpyDToH", "MemcpyDToD", "MemcpyP2P"};
  return work.kind == WorkKind::kFill ? "Memset" : kCopies[static_cast<size_t>(work.direction) % kCopies.size()];
}

std::string Details(const Work& work, const DeviceInfo& device) {
  if (work.kind == WorkKind::kFill) return absl::StrCat("kind:", Spell(work.to), " num_bytes:", work.bytes);
  if (work.kind == WorkKind::kCopy) {
    return absl::StrCat("kind_src:", Spell(work.from), " kind_dst:", Spell(work.to), " size:", work.bytes,
                        " dest:", work.to_device);
  }
  return absl::StrCat("regs:", work.registers, " static_shared:", work.static_shared_bytes,
                      " dynamic_shared:", work.dynamic_shared_bytes, " grid:", absl::StrJoin(work.grid, ","),
                      " block:", absl::StrJoin(work.block, ","), " occ_pct:", OccupancyPercent(work, device));
}

double OccupancyPercent(const Work& kernel, const DeviceInfo& device) {
  // A core has four schedulers, each with a quarter of the registers, and hands out memory in these units.
  constexpr uint64_t kSchedulers = 4;
  constexpr uint64_t kRegisterUnit = 256;
  constexpr uint64_t kSharedUnit = 128;
  const uint64_t threads = uint64_t{kernel.block[0]} * kernel.block[1] * kernel.block[2];
  if (threads == 0 || device.warp_threads == 0 || device.max_threads < device.warp_threads) return 0;
  const uint64_t block_warps = RoundUp(threads, device.warp_threads) / device.warp_threads;
  const uint64_t core_warps = device.max_threads / device.warp_threads;
  uint64_t blocks = std::min<uint64_t>(device.max_blocks, core_warps / block_warps);
  if (const uint64_t registers = RoundUp(uint64_t{kernel.registers} * device.warp_threads, kRegisterUnit)) {
    blocks = std::min(blocks, device.registers / kSchedulers / registers * kSchedulers / block_warps);
  }
  const uint64_t shared =
      uint64_t{kernel.static_shared_bytes} + kernel.dynamic_shared_bytes + device.reserved_shared_bytes;
  if (shared > 0) blocks = std::min(blocks, device.shared_bytes / RoundUp(shared, kSharedUnit));
  return 100.0 * static_cast<double>(blocks * block_warps) / static_cast<double>(core_warps);
}

}  // namespace fleetprof::agent
