// The half of the Recorder that runs on the application's threads.

#include <linux/futex.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <algorithm>
#include <bit>
#include <cerrno>
#include <cstdlib>
#include <cstring>
#include <new>
#include <type_traits>

#include "agent/recorder/recorder.h"

namespace fleetprof::agent {
namespace {

using chunk::EventRecord;

// With less room than this, an exiting thread's chunk is not worth another's while.
constexpr uint32_t kMinParkedRoom = 512;

// The application may read errno after an annotation, and expect its own.
class KeepErrno {
 public:
  ~KeepErrno() { errno = saved_; }

 private:
  int saved_ = errno;
};

// Most texts are a word or two, for which a call costs more than the copying.
char* CopyText(char* to, const char* from, size_t size) {
  if (size < 4 || size > 16) return std::copy_n(from, size, to);
  if (size < 8) {
    chunk::Store(to, chunk::Load<uint32_t>(from));
    return chunk::Store(to + size - 4, chunk::Load<uint32_t>(from + size - 4));
  }
  chunk::Store(to, chunk::Load<uint64_t>(from));
  return chunk::Store(to + size - 8, chunk::Load<uint64_t>(from + size - 8));
}

// An event's name and arguments, cut to their limits.
struct Measured {
  struct Arg {
    std::string_view key;
    const fleetprof_arg* given;
    uint16_t text_size;
  };

  Measured(std::string_view whole_name, std::span<const fleetprof_arg> given_args)
      : name(whole_name.substr(0, kMaxNameBytes)), truncated(whole_name.size() > kMaxNameBytes) {
    size_t bytes = sizeof(chunk::NameRecord) + chunk::Align(name.size()) + sizeof(EventRecord) + 16;
    for (const fleetprof_arg& arg : given_args) {
      if (arg.key == nullptr) continue;
      if (count == kMaxArgs || arg.type > FLEETPROF_STRING) {
        truncated = true;
        continue;
      }
      const size_t key_size = strnlen(arg.key, kMaxKeyBytes + 1);
      const size_t text_size = arg.type == FLEETPROF_STRING && arg.value.s != nullptr ? arg.size : 0;
      truncated |= key_size > kMaxKeyBytes || text_size > kMaxValueBytes;
      const Arg& kept = args[count++] = {.key = {arg.key, std::min(key_size, kMaxKeyBytes)},
                                         .given = &arg,
                                         .text_size = static_cast<uint16_t>(std::min(text_size, kMaxValueBytes))};
      bytes += sizeof(chunk::NameRecord) + chunk::Align(kept.key.size()) + 10 + kept.text_size;
    }
    most_bytes = static_cast<uint32_t>(bytes);
  }

  std::string_view name;
  bool truncated;
  size_t count = 0;
  uint32_t most_bytes = 0;  // If none of its names is defined yet.
  union {
    Arg args[kMaxArgs];  // In a union so that the unused ones are not initialised.
  };
};

}  // namespace

[[gnu::always_inline]] inline ThreadWriter::NameRef Recorder::Intern(ThreadWriter& writer, const EventClass& type,
                                                                     std::string_view name) {
  const uint64_t hash = HashName(name);
  const ThreadWriter::NameRef known = writer.Find(type, name, hash);
  return known != 0 ? known : writer.Define(type, name, hash, steps_.Classify(type, hash));
}

Range Recorder::BeginByCall(EventClass type, std::string_view name) {
  return BeginBy([this] { return clock_.Ticks(); }, type, name);
}

Range Recorder::BeginSlowly(EventClass type, std::string_view name) { return Record(type, name, {}); }

// Most events' names and keys are defined already, and need no cutting. Such an event is written in one pass. Nothing
// is committed before the end, so it may give up at any point.
Range Recorder::Record(EventClass type, std::string_view name, std::span<const fleetprof_arg> args) {
  // Relaxed, as in Begin.
  const uint64_t state = state_.load(std::memory_order_relaxed);
  Thread* thread = seats_.Find();
  if (thread == nullptr) thread = static_cast<Thread*>(pthread_getspecific(key_));
  constexpr size_t kNumberBytes = 10;
  const size_t least_bytes = sizeof(EventRecord) + 2 * sizeof(uint64_t) + args.size() * kNumberBytes;
  if (thread == nullptr || thread->fast_state != state || args.size() > kMaxArgs || name.size() > kMaxNameBytes ||
      thread->writer.room() < least_bytes) [[unlikely]] {
    return RecordSlowly(type, name, args);
  }
  ThreadWriter& writer = thread->writer;
  const ThreadWriter::NameRef name_ref = writer.Find(type, name, HashName(name));
  if (name_ref == 0) return RecordSlowly(type, name, args);
  size_t text_room = writer.room() - least_bytes;
  char* const block = writer.args();
  char* at = block + sizeof(uint16_t);
  for (const fleetprof_arg& arg : args) {
    if (arg.key == nullptr) continue;
    // One that is too long has never been defined.
    const std::string_view key(arg.key, strnlen(arg.key, kMaxKeyBytes + 1));
    const ThreadWriter::NameRef key_ref = writer.Find({.kind = EventKind::kKey}, key, HashName(key));
    if (key_ref == 0 || arg.type > FLEETPROF_STRING) return RecordSlowly(type, name, args);
    at = chunk::Store(at, static_cast<uint16_t>(arg.type << chunk::kArgTypeShift | key_ref));
    if (arg.type != FLEETPROF_STRING) {
      at = chunk::Store(at, arg.value);
      continue;
    }
    if (arg.value.s == nullptr || arg.size > std::min(text_room, kMaxValueBytes)) return RecordSlowly(type, name, args);
    text_room -= arg.size;
    at = CopyText(chunk::Store(at, static_cast<uint16_t>(arg.size)), arg.value.s, arg.size);
  }
  const auto args_bytes = static_cast<uint16_t>(at - block > 2 ? at - block : 0);
  chunk::Store(block, args_bytes);
  const uint64_t ticks = clock_.Ticks();
  if (!writer.Reaches(ticks)) return RecordSlowly(type, name, args);
  return writer.Append(name_ref, ticks, IsRange(type.kind), args_bytes > 0 ? EventRecord::kHasArgs : 0, args_bytes);
}

Range Recorder::RecordSlowly(EventClass type, std::string_view name, std::span<const fleetprof_arg> args) {
  // Acquire: the slots of the windows that it names are ready.
  const uint64_t state = state_.load(std::memory_order_acquire);
  if ((state & Bit(type.source)) == 0) return {};
  const Measured event(name, args);
  Thread* const thread = ThisThread();
  const bool placed = thread != nullptr && ((thread->state == state && thread->writer.room() >= event.most_bytes) ||
                                            TakeChunk(*thread, state, event.most_bytes));
  if (!placed) {
    CountFor(WindowsOf(state), type.source, Loss::kDropped, 1);
    return {};
  }

  ThreadWriter& writer = thread->writer;
  const ThreadWriter::NameRef name_ref = Intern(writer, type, event.name);
  uint64_t flags = event.truncated ? EventRecord::kTruncated : 0;
  uint32_t args_bytes = 0;
  if (event.count > 0) {
    ThreadWriter::NameRef keys[kMaxArgs];
    for (size_t i = 0; i < event.count; ++i) keys[i] = Intern(writer, {.kind = EventKind::kKey}, event.args[i].key);
    char* at = writer.args() + sizeof(uint16_t);
    for (size_t i = 0; i < event.count; ++i) {
      const Measured::Arg& arg = event.args[i];
      at = chunk::Store(at, static_cast<uint16_t>(arg.given->type << chunk::kArgTypeShift | keys[i]));
      if (arg.given->type != FLEETPROF_STRING) {
        at = chunk::Store(at, arg.given->value);
      } else if (at = chunk::Store(at, arg.text_size); arg.text_size > 0) {
        at = std::copy_n(arg.given->value.s, arg.text_size, at);
      }
    }
    args_bytes = static_cast<uint32_t>(at - writer.args());
    chunk::Store(writer.args(), static_cast<uint16_t>(args_bytes));
    flags |= EventRecord::kHasArgs;
  }
  const uint64_t ticks = clock_.Ticks();
  if (!writer.Reaches(ticks)) [[unlikely]] {
    // The segment is a day old. What was written above is not committed, so the event can start over in a new chunk.
    LeaveChunk(*thread);
    return RecordSlowly(type, name, args);
  }
  if (thread->missed != 0) CountFor(thread->missed, type.source, Loss::kDropped, 1);
  return writer.Append(name_ref, ticks, IsRange(type.kind), flags, args_bytes);
}

void Recorder::EndSlowly(Range range) {
  uint64_t token = range.opaque_token;
  if (range.opaque_record == nullptr || Peek(range) != token) return;
  const uint64_t ticks = clock_.Ticks();
  const std::atomic_ref<uint64_t> end = chunk::EndOf(static_cast<char*>(range.opaque_record));
  if (!end.compare_exchange_strong(token, ticks, std::memory_order_relaxed)) return;
  if ((token >> EventRecord::kOriginShift & 7) != 0) steps_.Ended(token, ticks);
}

Recorder::Thread* Recorder::ThisThread() {
  if (void* known = pthread_getspecific(key_)) return static_cast<Thread*>(known);
  const KeepErrno keep_errno;
  // Even a nothrow `new` throws inside, for which the thread would need memory.
  static_assert(std::is_trivially_destructible_v<Thread>);
  void* const memory = has_key_ ? std::malloc(sizeof(Thread)) : nullptr;
  if (memory != nullptr && pthread_setspecific(key_, memory) == 0) return new (memory) Thread{.recorder = this};
  std::free(memory);
  return nullptr;
}

void Recorder::OnThreadExit(void* thread) {
  auto* const exiting = static_cast<Thread*>(thread);
  Recorder& recorder = *exiting->recorder;
  recorder.seats_.Leave();
  if (exiting->chunk != 0 && exiting->fast_state == recorder.state_.load(std::memory_order_relaxed) &&
      exiting->writer.room() >= kMinParkedRoom) {
    recorder.pool_.WriterNote(exiting->chunk) = exiting->state;
    recorder.pool_.Park(exiting->chunk);
  } else {
    recorder.LeaveChunk(*exiting);
  }
  std::free(thread);
}

void Recorder::LeaveChunk(Thread& thread) {
  if (thread.chunk != 0) pool_.Drop(thread.chunk, ChunkPool::kWriter);
  thread.chunk = 0;
  thread.state = thread.fast_state = 0;
  thread.writer.Leave();
}

bool Recorder::TakeChunk(Thread& thread, uint64_t state, uint32_t bytes) {
  const KeepErrno keep_errno;
  LeaveChunk(thread);
  ChunkId id = pool_.TryUnpark();
  uint32_t paid = WindowsOf(state);
  if (id != 0) {
    const uint32_t used = chunk::HeaderOf(pool_.Memory(id)).committed.load(std::memory_order_relaxed);
    // A chunk whose pages were returned reads as zeros.
    if (pool_.WriterNote(id) != state || used == 0 || used + sizeof(chunk::SegmentRecord) + bytes > chunk::kBytes) {
      pool_.Drop(std::exchange(id, 0), ChunkPool::kWriter);
    }
  }
  if (id == 0) {
    paid = Pay(paid, chunk::kBytes);
    if (paid == 0) return false;
    if (paid == ring_window_.load(std::memory_order_relaxed)) id = pool_.TryAcquireForRing(paid | ChunkPool::kWriter);
    if ((paid & spool_window_.load(std::memory_order_relaxed)) != 0) {
      id = pool_.TryAcquireForSpool(paid | ChunkPool::kWriter);
      if (pool_.spool_ready() < spool_low_chunks_.load(std::memory_order_relaxed)) spool_alarm_.Ring();
    }
    if (id == 0) {
      id = pool_.TryAcquire(paid | ChunkPool::kWriter);
      if (id == 0) return false;
      AskForPages();
    }
  }
  seats_.Take(thread);
  thread.chunk = id;
  thread.state = state;
  thread.missed = WindowsOf(state) & ~paid;
  thread.fast_state = thread.missed == 0 ? state : 0;
  thread.writer.BeginSegment(pool_.Memory(id), clock_.Ticks());
  return true;
}

uint32_t Recorder::Pay(uint32_t windows, int64_t bytes) {
  const bool has_ring = (windows & ring_window_.load(std::memory_order_relaxed)) != 0;
  uint32_t paid = 0;
  for (; windows != 0; windows &= windows - 1) {
    std::atomic<int64_t>& left = slots_[std::countr_zero(windows)].bytes_left;
    int64_t had = left.load(std::memory_order_relaxed);
    while (had >= bytes && !left.compare_exchange_weak(had, had - bytes, std::memory_order_relaxed)) {
    }
    if (had >= bytes) paid |= 1U << std::countr_zero(windows);
  }
  if (has_ring) AskRingForRoom();
  return paid;
}

void Recorder::AskRingForRoom() {
  const uint32_t ring = ring_window_.load(std::memory_order_relaxed);
  if (ring == 0 || slots_[std::countr_zero(ring)].bytes_left.load(std::memory_order_relaxed) >=
                       ring_low_bytes_.load(std::memory_order_relaxed)) {
    return;
  }
  ring_alarm_.Ring();
}

void Recorder::AskForPages() {
  const int headroom = headroom_.load(std::memory_order_relaxed);
  int idle = 0;
  if (headroom > 0 && pool_.ready() <= headroom / 2 && demand_.compare_exchange_strong(idle, 1)) {
    const KeepErrno keep_errno;
    syscall(SYS_futex, &demand_, FUTEX_WAKE_PRIVATE, 1);
  }
}

void Recorder::Count(SourceId source, Loss loss, uint64_t count) {
  CountFor(WindowsOf(state_.load(std::memory_order_acquire)), source, loss, count);
}

void Recorder::CountFor(uint32_t windows, SourceId source, Loss loss, uint64_t count) {
  // With a full buffer every event comes here, so threads are spread over several counters.
  const size_t shard = (static_cast<uint64_t>(pthread_self()) * 0x9E3779B97F4A7C15 >> 32) % kLossShards;
  for (; windows != 0; windows &= windows - 1) {
    Slot& slot = slots_[std::countr_zero(windows)];
    if ((slot.sources.load(std::memory_order_relaxed) & Bit(source)) == 0) continue;
    slot.losses[shard].counts[static_cast<size_t>(source)][static_cast<size_t>(loss)].fetch_add(
        count, std::memory_order_relaxed);
  }
}

}  // namespace fleetprof::agent
