// All that is specific to the processor.
#ifndef FLEETPROF_LOCAL_PROCESSOR_H_
#define FLEETPROF_LOCAL_PROCESSOR_H_

#include <cpuid.h>

#include <array>
#include <cstdint>
#include <cstring>
#include <string_view>

namespace fleetprof::processor {

// What the kernel calls the cycle counter among its clock sources.
inline constexpr std::string_view kClockSource = "tsc";

inline constexpr size_t kCacheLineBytes = 64;

// May be read a few instructions early or late.
inline uint64_t ReadCycles() { return __builtin_ia32_rdtsc(); }

// Differs between all living threads, and is never 0.
inline uintptr_t ThreadPointer() { return reinterpret_cast<uintptr_t>(__builtin_thread_pointer()); }

// Whether the counter keeps its rate through frequency changes and sleep.
inline bool CyclesAreSteady() {
  unsigned eax = 0, ebx = 0, ecx = 0, edx = 0;
  return __get_cpuid(0x80000007, &eax, &ebx, &ecx, &edx) != 0 && (edx & (1U << 8)) != 0;
}

inline bool HasCrc32c() { return __builtin_cpu_supports("sse4.2"); }

// The CRC-32C of each of three runs of `words` that follow each other. The instruction works on three at once.
[[gnu::target("sse4.2")]] inline std::array<uint32_t, 3> Crc32cOfThirds(const char* bytes, size_t words) {
  std::array<uint64_t, 3> crcs = {~0U, ~0U, ~0U};
  for (size_t at = 0; at < words; ++at) {
#pragma GCC unroll 3
    for (size_t third = 0; third < 3; ++third) {
      uint64_t word = 0;
      std::memcpy(&word, bytes + (third * words + at) * sizeof word, sizeof word);
      crcs[third] = __builtin_ia32_crc32di(crcs[third], word);
    }
  }
  return {~static_cast<uint32_t>(crcs[0]), ~static_cast<uint32_t>(crcs[1]), ~static_cast<uint32_t>(crcs[2])};
}

}  // namespace fleetprof::processor

#endif  // FLEETPROF_LOCAL_PROCESSOR_H_
