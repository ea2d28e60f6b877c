// What the stand-in for CUDA's driver tells the stand-in for CUPTI, as the real ones do through private tables. Tests
// call it too, to make up activity.
#ifndef FLEETPROF_TESTS_CUDA_WORK_H_
#define FLEETPROF_TESTS_CUDA_WORK_H_

#include <cstdint>

// tests/cuda/gpu.py has the same fields.
struct StandInWork {
  enum Kind : uint8_t { kKernel, kCopy, kPeerCopy, kMemset, kRuntimeCall, kDriverCall, kSync, kOverhead, kGarbage };

  Kind kind;
  const char* name;  // Of a kernel.
  uint64_t start;    // Unix nanoseconds, or 0.
  uint64_t end;
  uint64_t correlation;
  uint64_t device;
  uint64_t stream;  // Or a call's thread.
  uint64_t graph;
  uint64_t code;  // A call's id, a copy's direction, or the type of a synchronisation or an overhead.
  uint64_t bytes;
  uint64_t registers;
  uint64_t shared;
  uint64_t grid[3];
  uint64_t block[3];
};

// Records the work if its kind is enabled. A call also runs the subscriber's callback.
extern "C" void standin_work(const StandInWork* given);

#endif  // FLEETPROF_TESTS_CUDA_WORK_H_
