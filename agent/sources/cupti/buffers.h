// The two callbacks through which CUPTI takes and returns buffers.
//
// CUPTI calls them on any thread, with its own locks held, and may do so long after a capture. For the recorder's
// buffers they take no lock and allocate nothing. Those of the heap, which a CUPTI before 12.9 gets when the recorder
// has none, do both. A buffer is walked there only if no window keeps it, to count its records.
#ifndef FLEETPROF_AGENT_SOURCES_CUPTI_BUFFERS_H_
#define FLEETPROF_AGENT_SOURCES_CUPTI_BUFFERS_H_

#include <atomic>
#include <cstdint>
#include <mutex>
#include <vector>

#include "agent/recorder/recorder.h"
#include "agent/sources/cupti/library.h"

namespace fleetprof::agent::cupti {

// A process has at most one, which is never destroyed: the callbacks have no argument to find it by.
class Buffers {
 public:
  Buffers(Recorder& recorder, const Library& library);

  static void Request(uint8_t** buffer, size_t* size, size_t* max_records);
  static void Complete(CUcontext context, uint32_t stream, uint8_t* buffer, size_t size, size_t valid_size);

  // How often each has been called, for buffers of ours.
  uint64_t lent() const { return lent_.load(std::memory_order_relaxed); }
  uint64_t returned() const { return returned_.load(std::memory_order_relaxed); }

 private:
  std::span<char> LendFromHeap();
  bool TakeBackToHeap(std::span<char> bytes);

  Recorder& recorder_;
  const Library library_;
  std::atomic<uint64_t> lent_ = 0;
  std::atomic<uint64_t> returned_ = 0;

  // CUPTI before 12.9 can crash if it is refused, so when the recorder has no buffer at all, one comes from the heap.
  std::mutex heap_mutex_;
  std::vector<char*> from_heap_;
};

}  // namespace fleetprof::agent::cupti

#endif  // FLEETPROF_AGENT_SOURCES_CUPTI_BUFFERS_H_
