// Fills in CUPTI's records, in the newest layouts of the headers that it is compiled against.
#ifndef FLEETPROF_TESTS_CUDA_RECORDS_H_
#define FLEETPROF_TESTS_CUDA_RECORDS_H_

#include <cupti_activity.h>
#include <cupti_version.h>
#include <unistd.h>

#include <cstdlib>
#include <string>

#include "tests/cuda/work.h"

namespace standin {

#if CUPTI_API_VERSION >= 130100
using KernelRecord = CUpti_ActivityKernel11;
using CopyRecord = CUpti_ActivityMemcpy6;
using SyncRecord = CUpti_ActivitySynchronization2;
using OverheadRecord = CUpti_ActivityOverhead3;
#else
using KernelRecord = CUpti_ActivityKernel9;
using CopyRecord = CUpti_ActivityMemcpy5;
using SyncRecord = CUpti_ActivitySynchronization;
using OverheadRecord = CUpti_ActivityOverhead;
#endif

inline CUpti_ActivityKind KindOf(const StandInWork& work) {
  constexpr CUpti_ActivityKind kKinds[] = {CUPTI_ACTIVITY_KIND_CONCURRENT_KERNEL, CUPTI_ACTIVITY_KIND_MEMCPY,
                                           CUPTI_ACTIVITY_KIND_MEMCPY2,           CUPTI_ACTIVITY_KIND_MEMSET,
                                           CUPTI_ACTIVITY_KIND_RUNTIME,           CUPTI_ACTIVITY_KIND_DRIVER,
                                           CUPTI_ACTIVITY_KIND_SYNCHRONIZATION,   CUPTI_ACTIVITY_KIND_OVERHEAD,
                                           CUPTI_ACTIVITY_KIND_CONCURRENT_KERNEL};
  return kKinds[work.kind];
}

template <typename Record>
Record Timed(const StandInWork& work) {
  Record record{};
  record.kind = KindOf(work);
  record.start = work.start;
  record.end = work.end;
  return record;
}

template <typename Record>
Record OnDevice(const StandInWork& work) {
  auto record = Timed<Record>(work);
  record.deviceId = work.device;
  record.contextId = work.device + 1;
  record.streamId = work.stream;
  record.correlationId = work.correlation;
  record.graphId = work.graph;
  return record;
}

template <typename Record>
Record Copy(const StandInWork& work) {
  auto record = OnDevice<Record>(work);
  record.bytes = work.bytes;
  record.copyKind = work.code;
  record.srcKind = work.code == CUPTI_ACTIVITY_MEMCPY_KIND_HTOD ? CUPTI_ACTIVITY_MEMORY_KIND_PINNED
                                                                : CUPTI_ACTIVITY_MEMORY_KIND_DEVICE;
  record.dstKind = work.code == CUPTI_ACTIVITY_MEMCPY_KIND_DTOH ? CUPTI_ACTIVITY_MEMORY_KIND_PAGEABLE
                                                                : CUPTI_ACTIVITY_MEMORY_KIND_DEVICE;
  return record;
}

template <typename Record>
std::string Bytes(const Record& record) {
  return {reinterpret_cast<const char*>(&record), sizeof record};
}

// The record points to `work.name`.
inline std::string Encode(const StandInWork& work) {
  switch (work.kind) {
    case StandInWork::kKernel: {
      auto record = OnDevice<KernelRecord>(work);
      record.name = work.name;
      record.registersPerThread = work.registers;
      record.dynamicSharedMemory = static_cast<int32_t>(work.shared);
      const auto at = [](const uint64_t* sizes, int axis) { return static_cast<int32_t>(sizes[axis]); };
      record.gridX = at(work.grid, 0), record.gridY = at(work.grid, 1), record.gridZ = at(work.grid, 2);
      record.blockX = at(work.block, 0), record.blockY = at(work.block, 1), record.blockZ = at(work.block, 2);
      return Bytes(record);
    }
    case StandInWork::kCopy:
      return Bytes(Copy<CopyRecord>(work));
    case StandInWork::kPeerCopy: {
      auto record = Copy<CUpti_ActivityMemcpyPtoP4>(work);
      record.dstDeviceId = work.device + 1;
      return Bytes(record);
    }
    case StandInWork::kMemset: {
      auto record = OnDevice<CUpti_ActivityMemset4>(work);
      record.bytes = work.bytes;
      record.memoryKind = CUPTI_ACTIVITY_MEMORY_KIND_DEVICE;
      return Bytes(record);
    }
    case StandInWork::kRuntimeCall:
    case StandInWork::kDriverCall: {
      auto record = Timed<CUpti_ActivityAPI>(work);
      record.cbid = work.code;
      record.processId = getpid();
      record.threadId = work.stream;
      record.correlationId = work.correlation;
      return Bytes(record);
    }
    case StandInWork::kSync: {
      auto record = Timed<SyncRecord>(work);
      record.type = static_cast<CUpti_ActivitySynchronizationType>(work.code);
      record.streamId = work.stream;
      record.correlationId = work.correlation;
      return Bytes(record);
    }
    case StandInWork::kOverhead: {
      auto record = Timed<OverheadRecord>(work);
      record.overheadKind = static_cast<CUpti_ActivityOverheadKind>(work.code);
#if CUPTI_API_VERSION >= 130100
      record.overheadData = work.bytes != 0 ? std::malloc(work.bytes) : nullptr;
#endif
      return Bytes(record);  // NOLINT(clang-analyzer-unix.Malloc): the client frees it.
    }
    case StandInWork::kGarbage:
      break;
  }
  std::string garbage(64, '\0');
  return garbage;
}

}  // namespace standin

#endif  // FLEETPROF_TESTS_CUDA_RECORDS_H_
