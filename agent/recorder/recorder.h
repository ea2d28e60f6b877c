// Records events from any thread into chunks, for as long as a window is open.
//
//   const Range range = recorder.Begin({SourceId::kTorch, EventKind::kScope, Role::kOperator}, name);   // a source
//   recorder.End(range);
//
//   absl::StatusOr<std::unique_ptr<Window>> window = recorder.Open(Bit(SourceId::kTorch), bytes);       // a session
//   const Snapshot snapshot = (*window)->Close();
//
// Windows may overlap. They then share chunks, and each pays for those out of its own budget. A window that has spent
// its budget keeps what it has and counts the rest.
#ifndef FLEETPROF_AGENT_RECORDER_RECORDER_H_
#define FLEETPROF_AGENT_RECORDER_RECORDER_H_

#include <pthread.h>

#include <array>
#include <atomic>
#include <cstdint>
#include <memory>
#include <mutex>
#include <optional>
#include <span>
#include <string_view>
#include <vector>

#include "absl/functional/function_ref.h"
#include "absl/status/statusor.h"
#include "agent/recorder/alarm.h"
#include "agent/recorder/chunk.h"
#include "agent/recorder/chunk_pool.h"
#include "agent/recorder/clock.h"
#include "agent/recorder/event.h"
#include "agent/recorder/seats.h"
#include "agent/recorder/step_counter.h"
#include "agent/recorder/thread_writer.h"

namespace fleetprof::agent {

class Ring;
class Spool;
class Window;

// Why an event is not in a chunk.
enum class Loss : uint8_t {
  kDropped,   // There was no room for it.
  kRejected,  // It made no sense.
};

// What a window held when it closed. The chunks stay as they are for as long as the Window lives.
struct Snapshot {
  struct Chunk {
    char* memory;
    uint32_t committed;
  };

  // What a device's tracer wrote, as it wrote it.
  struct Buffer {
    SourceId source;
    uint64_t lent_ticks;
    std::span<char> bytes;
  };

  SourceSet sources = 0;
  Anchor opened;
  Anchor closed;
  uint64_t stop_ticks = 0;  // Events that begin later are not part of the window.
  std::vector<Chunk> chunks;
  std::vector<Buffer> buffers;
  std::array<uint64_t, kSourceCount> unreturned{};  // Buffers that were lent during the window, and are still out.
  std::array<uint64_t, kSourceCount> dropped{};
  std::array<uint64_t, kSourceCount> rejected{};
  std::array<uint64_t, kSourceCount> overwritten{};

  // If the chunks are copies of a ring's, this owns them. They may then have events from before `opened`.
  std::shared_ptr<void> copies;
};

class Recorder {
 public:
  explicit Recorder(Clock clock);
  Recorder(const Recorder&) = delete;
  Recorder& operator=(const Recorder&) = delete;
  // Every other thread that recorded must have exited, and every Window be gone.
  ~Recorder();

  // ---- For sources, on any thread. These take no lock, and allocate only once for each thread. ----

  // Whether an open window wants the source's events. If none does, the calls below do nothing.
  bool Wants(SourceId source) const { return (state_.load(std::memory_order_relaxed) & Bit(source)) != 0; }

  // Begins a scope or an async range. The name is copied.
  [[gnu::always_inline]] Range Begin(EventClass type, std::string_view name) {
    return clock_.counts_cycles() ? BeginBy(processor::ReadCycles, type, name) : BeginByCall(type, name);
  }

  // Records any event, or begins any range. Arguments with a null key are left out.
  Range Record(EventClass type, std::string_view name, std::span<const fleetprof_arg> args);

  // Ends a range, on any thread and however late. Ending one that has ended, or an empty one, does nothing.
  [[gnu::always_inline]] void End(Range range) {
    constexpr uint64_t kOriginBits = uint64_t{7} << chunk::EventRecord::kOriginShift;
    auto* const record = static_cast<char*>(range.opaque_record);
    const Thread* const thread = seats_.Find();
    // Nobody can reuse a chunk that this thread holds. That spares a locked instruction, which is a quarter of a scope.
    if (thread != nullptr && thread->writer.Holds(record) && (range.opaque_token & kOriginBits) == 0 &&
        clock_.counts_cycles() && Peek(range) == range.opaque_token) [[likely]] {
      return chunk::EndOf(record).store(processor::ReadCycles(), std::memory_order_relaxed);
    }
    EndSlowly(range);
  }

  // Counts events that the source saw and could not record.
  void Count(SourceId source, Loss loss, uint64_t count = 1);

  // ---- For device sources, on any thread. These take no lock and allocate nothing. ----

  // Lends a buffer of nearly 32 KiB, aligned to 32 bytes and not cleared. Windows that can pay for it will keep it.
  // It lends one even if none can, so that the loss can be counted. Empty only if hundreds of those are out.
  std::span<char> Lend(SourceId source);

  // Takes a buffer back, however late, with `size` bytes in it. Returns false, and does nothing, if it is not on loan.
  // If the buffer is of no use to some or all windows, this calls `count(bytes, is_discarded)` for its number of
  // records, which those windows count as dropped.
  bool TakeBack(const void* buffer, size_t size, absl::FunctionRef<uint64_t(std::span<char>, bool)> count);

  // ---- For sessions ----

  // Has the ring's thread take a turn now. Any thread may call it, and it takes no lock.
  void WakeRing() { ring_alarm_.Ring(); }

  // `bytes` bounds the window's chunks, those that are ready for it included.
  absl::StatusOr<std::unique_ptr<Window>> Open(SourceSet sources, uint64_t bytes);

  // Touches pages ahead of the writers until StopKeepingAhead. It sleeps while they need none. Without a thread in
  // it, the writers take their own page faults.
  void KeepAhead();
  void StopKeepingAhead();

  // Makes a forked child's recorder as new. The parent's Windows must then be leaked, not destroyed.
  void ResetAfterFork();

  const Clock& clock() const { return clock_; }
  StepCounter& steps() { return steps_; }

 private:
  friend class Ring;
  friend class Spool;
  friend class Window;

  // state_ is | epoch: 40 | open windows: 8 | their sources: 16 |. Opening or closing a window begins a new epoch, in
  // which each thread takes a new chunk. So the set of windows that a chunk belongs to never changes.
  static constexpr int kWindowsShift = 16;
  static constexpr int kEpochShift = 24;
  static constexpr size_t kMaxWindows = 8;
  static constexpr size_t kLossShards = 16;

  struct Thread {
    uint64_t fast_state = 0;  // `state`, or 0 while events must also be counted as dropped.
    ThreadWriter writer;
    uint64_t state = 0;  // The one in which it took its chunk.
    ChunkId chunk = 0;
    uint32_t missed = 0;  // Open windows that could not pay for the chunk.
    Recorder* recorder = nullptr;
  };

  struct alignas(processor::kCacheLineBytes) LossShard {
    std::array<std::array<std::atomic<uint64_t>, 2>, kSourceCount> counts{};
  };

  struct Slot {
    std::atomic<int64_t> bytes_left = 0;
    std::atomic<uint64_t> opened_ticks = 0;
    std::atomic<SourceSet> sources = 0;  // Those that it still wants.
    SourceSet all_sources = 0;
    size_t budget_chunks = 0;  // 0 while no Window has the slot.
    std::array<LossShard, kLossShards> losses;
  };

  static uint32_t WindowsOf(uint64_t state) { return state >> kWindowsShift & ((1U << kMaxWindows) - 1); }

  // The range's chunk may by now be another thread's. The value read then differs from the token whatever the order,
  // which is a race that TSan cannot know to be harmless. Looking before writing leaves a returned page untouched.
  [[gnu::no_sanitize("thread")]] static uint64_t Peek(Range range) {
    return __atomic_load_n(&static_cast<chunk::EventRecord*>(range.opaque_record)->end, __ATOMIC_RELAXED);
  }

  // With the cycle counter this calls nothing unless it gives up, so it saves no registers either.
  template <typename ReadTicks>
  [[gnu::always_inline]] Range BeginBy(ReadTicks read_ticks, EventClass type, std::string_view name) {
    Thread* const thread = seats_.Find();
    // Relaxed: if nothing has changed since the thread's last call to Record, there is nothing to learn.
    if (thread != nullptr && thread->fast_state == state_.load(std::memory_order_relaxed) &&
        thread->writer.room() >= sizeof(chunk::EventRecord) && name.size() <= kMaxNameBytes) [[likely]] {
      if (const ThreadWriter::NameRef ref = thread->writer.FindAtOnce(type, name, HashName(name))) [[likely]] {
        const uint64_t ticks = read_ticks();
        if (thread->writer.Reaches(ticks)) [[likely]] {
          return thread->writer.Append(ref, ticks, true);
        }
      }
    }
    return BeginSlowly(type, name);
  }

  Range BeginByCall(EventClass type, std::string_view name);
  Range BeginSlowly(EventClass type, std::string_view name);
  Range RecordSlowly(EventClass type, std::string_view name, std::span<const fleetprof_arg> args);
  void EndSlowly(Range range);
  Thread* ThisThread();
  static void OnThreadExit(void* thread);
  bool TakeChunk(Thread& thread, uint64_t state, uint32_t bytes);
  uint32_t Pay(uint32_t windows, int64_t bytes);  // Returns those that could.
  uint32_t WindowsWanting(SourceId source) const;
  void AskForPages();
  void AskRingForRoom();
  void LeaveChunk(Thread& thread);
  ThreadWriter::NameRef Intern(ThreadWriter& writer, const EventClass& type, std::string_view name);
  void CountFor(uint32_t windows, SourceId source, Loss loss, uint64_t count);

  // These need mutex_.
  void Publish(uint32_t open_windows);
  void MakeReady();
  void DropUnused();

  Snapshot Close(size_t slot, const Anchor& opened, std::optional<uint64_t> stop_ticks);
  void Narrow(size_t slot, SourceSet sources);
  void Release(size_t slot);

  // Read by every event and seldom written, so they have a cache line to themselves.
  alignas(processor::kCacheLineBytes) std::atomic<uint64_t> state_ = uint64_t{1} << kEpochShift;
  const Clock clock_;
  pthread_key_t key_ = 0;
  bool has_key_ = false;
  Seats<Thread> seats_;  // In front of key_. Written only when a thread comes or goes.

  alignas(processor::kCacheLineBytes) StepCounter steps_;
  ChunkPool pool_;
  std::array<Slot, kMaxWindows> slots_;
  std::atomic<int> headroom_ = 0;  // How many chunks to keep ready.
  std::atomic<int> demand_ = 0;    // A futex: 1 when more are wanted, 2 to stop.
  std::mutex mutex_;               // Never taken by a writer.

  std::atomic<uint32_t> ring_window_ = 0;    // Its bit, if one of the windows is a Ring's.
  std::atomic<int64_t> ring_low_bytes_ = 0;  // With less left than this, its thread is woken.
  Alarm ring_alarm_;

  std::atomic<uint32_t> spool_window_ = 0;  // The same for a Spool's.
  std::atomic<int> spool_low_chunks_ = 0;
  Alarm spool_alarm_;
};

// A span of time over a Recorder. Destroying it frees its chunks.
class Window {
 public:
  Window(const Window&) = delete;
  Window& operator=(const Window&) = delete;
  ~Window() { recorder_.Release(slot_); }

  const Anchor& opened() const { return opened_; }
  bool has_events() const;

  // From now on it takes and counts the events of these sources alone. Device sources deliver theirs after the stop.
  void Narrow(SourceSet sources) { recorder_.Narrow(slot_, sources); }

  // Ends the window now, or at an earlier time. Call it once.
  Snapshot Close(std::optional<uint64_t> stop_ticks = std::nullopt) {
    return recorder_.Close(slot_, opened_, stop_ticks);
  }

 private:
  friend class Recorder;
  friend class Ring;
  friend class Spool;
  Window(Recorder& recorder, size_t slot, Anchor opened) : recorder_(recorder), slot_(slot), opened_(opened) {}

  Recorder& recorder_;
  size_t slot_;
  Anchor opened_;
};

}  // namespace fleetprof::agent

#endif  // FLEETPROF_AGENT_RECORDER_RECORDER_H_
