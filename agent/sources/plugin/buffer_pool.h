// The large buffers that a plug-in lends on to its vendor's tracer, some of which take nothing smaller.
//
//   free --Lend--> out --TakeBack--> full --Drain--> free
//
// Lend and TakeBack may be called on any thread, and take no lock. The rest is for one thread.
#ifndef FLEETPROF_AGENT_SOURCES_PLUGIN_BUFFER_POOL_H_
#define FLEETPROF_AGENT_SOURCES_PLUGIN_BUFFER_POOL_H_

#include <array>
#include <atomic>
#include <cstddef>
#include <cstdint>

#include "absl/functional/function_ref.h"

namespace fleetprof::agent::plugin {

// It is never unmapped, since a tracer may keep a buffer for ever. A free buffer takes no memory.
class BufferPool {
 public:
  static constexpr size_t kBufferBytes = size_t{2} << 20;
  static constexpr size_t kBuffers = 8;

  // Until this has succeeded, nothing is lent.
  bool Map();

  // Null if none is free.
  void* Lend();
  void TakeBack(const void* buffer, size_t used);

  // Gives each full buffer to `take`, in the order of lending, and frees it.
  void Drain(absl::FunctionRef<void(void* buffer, size_t used)> take);

  bool IsRunningShort() const;

  // How many have been lent so far.
  uint64_t loans() const { return loans_.load(); }

  // How many are still out, of those that were lent between two readings of loans().
  size_t CountOut(uint64_t from, uint64_t until) const;

 private:
  enum State : uint8_t { kFree, kChanging, kOut, kFull };

  struct Slot {
    std::atomic<State> state = kFree;
    std::atomic<uint64_t> loan = 0;
    size_t used = 0;
  };

  std::atomic<char*> memory_ = nullptr;
  std::atomic<uint64_t> loans_ = 0;
  std::array<Slot, kBuffers> slots_;
};

}  // namespace fleetprof::agent::plugin

#endif  // FLEETPROF_AGENT_SOURCES_PLUGIN_BUFFER_POOL_H_
