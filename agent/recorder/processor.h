// All that the recorder knows about the processor.
#ifndef FLEETPROF_AGENT_RECORDER_PROCESSOR_H_
#define FLEETPROF_AGENT_RECORDER_PROCESSOR_H_

#include <cpuid.h>

#include <cstdint>
#include <string_view>

namespace fleetprof::agent::processor {

// What the kernel calls the cycle counter among its clock sources.
inline constexpr std::string_view kClockSource = "tsc";

inline constexpr size_t kCacheLineBytes = 64;

// May be read a few instructions early or late.
inline uint64_t ReadCycles() { return __builtin_ia32_rdtsc(); }

// Keeps a later ReadCycles from running before the instructions above it.
inline void OrderCycleRead() { __builtin_ia32_lfence(); }

// Whether the counter keeps its rate through frequency changes and sleep.
inline bool CyclesAreSteady() {
  unsigned eax = 0, ebx = 0, ecx = 0, edx = 0;
  return __get_cpuid(0x80000007, &eax, &ebx, &ecx, &edx) != 0 && (edx & (1U << 8)) != 0;
}

}  // namespace fleetprof::agent::processor

#endif  // FLEETPROF_AGENT_RECORDER_PROCESSOR_H_
