// The half of the Recorder that runs on the agent's threads.

#include <linux/futex.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <algorithm>
#include <cstdlib>
#include <new>

#include "agent/recorder/loan.h"
#include "agent/recorder/recorder.h"

namespace fleetprof::agent {
namespace {

// Chunks kept ready. A quiet process stays at the first figure. The last lasts a busy thread some milliseconds.
constexpr int kFirstHeadroom = 8;
constexpr int kMaxHeadroom = 128;

// Address space for buffers that are lent while no window can pay.
constexpr size_t kSpareChunks = 256;

}  // namespace

Recorder::Recorder(Clock clock) : clock_(clock) { has_key_ = pthread_key_create(&key_, OnThreadExit) == 0; }

Recorder::~Recorder() {
  if (!has_key_) return;
  std::free(pthread_getspecific(key_));
  pthread_key_delete(key_);
}

void Recorder::ResetAfterFork() {
  // The parent's other threads may have left any of the rest half changed, so it is abandoned and not destroyed.
  if (has_key_) pthread_key_delete(key_);
  pool_.UnmapRing();
  pool_.UnmapSpool();
  const Clock clock = clock_;
  new (this) Recorder(clock);
}

absl::StatusOr<std::unique_ptr<Window>> Recorder::Open(SourceSet sources, uint64_t bytes) {
  if (!has_key_) return absl::ResourceExhaustedError("the process has used up its pthread keys");
  const std::lock_guard lock(mutex_);
  const auto slot = std::ranges::find(slots_, size_t{0}, &Slot::budget_chunks);
  if (slot == slots_.end()) return absl::ResourceExhaustedError("too many earlier traces are still being downloaded");
  DropUnused();
  const size_t budget_chunks = std::max<size_t>(bytes / chunk::kBytes, 1);
  size_t all_chunks = budget_chunks + kSpareChunks;
  for (const Slot& other : slots_) all_chunks += other.budget_chunks;
  if (absl::Status status = pool_.Reserve(all_chunks); !status.ok()) return status;

  slot->bytes_left.store(static_cast<int64_t>(budget_chunks * chunk::kBytes), std::memory_order_relaxed);
  slot->all_sources = sources;
  slot->sources.store(sources, std::memory_order_relaxed);
  for (LossShard& shard : slot->losses) {
    for (auto& source : shard.counts) {
      for (std::atomic<uint64_t>& count : source) count.store(0, std::memory_order_relaxed);
    }
  }
  headroom_.store(std::max(headroom_.load(), kFirstHeadroom));
  pool_.MakeReady(static_cast<int>(std::min<size_t>(kFirstHeadroom, budget_chunks)));

  const auto index = static_cast<size_t>(slot - slots_.begin());
  std::unique_ptr<Window> window(new Window(*this, index, clock_.Read()));
  slot->budget_chunks = budget_chunks;  // This takes the slot, which only a window gives back.
  slot->opened_ticks.store(window->opened().ticks, std::memory_order_relaxed);
  Publish(WindowsOf(state_.load()) | 1U << index);
  return window;
}

void Recorder::Publish(uint32_t open_windows) {
  uint64_t state = ((state_.load() >> kEpochShift) + 1) << kEpochShift | uint64_t{open_windows} << kWindowsShift;
  for (size_t slot = 0; slot < kMaxWindows; ++slot) {
    if ((open_windows >> slot & 1) != 0) state |= slots_[slot].sources.load(std::memory_order_relaxed);
  }
  state_.store(state);
  if (open_windows != 0) return;
  headroom_.store(0);
  pool_.UnmakeReady();
}

Snapshot Recorder::Close(size_t slot, const Anchor& opened, std::optional<uint64_t> stop_ticks) {
  const std::lock_guard lock(mutex_);
  Snapshot snapshot{.sources = slots_[slot].all_sources, .opened = opened, .closed = clock_.Read()};
  snapshot.stop_ticks = std::max(stop_ticks.value_or(snapshot.closed.ticks), opened.ticks);
  Publish(WindowsOf(state_.load()) & ~(1U << slot));
  for (const ChunkId id : pool_.HeldBy(1U << slot)) {
    char* const memory = pool_.Memory(id);
    const uint32_t committed = chunk::HeaderOf(memory).committed.load(std::memory_order_acquire);
    if (chunk::HeaderOf(memory).format != chunk::kBufferFormat) {
      snapshot.chunks.push_back({memory, committed});
      continue;
    }
    const auto& header = *reinterpret_cast<const chunk::BufferHeader*>(memory);
    snapshot.buffers.push_back({header.source, header.lent_ticks, {memory + sizeof header, memory + committed}});
  }
  std::ranges::sort(snapshot.buffers, {}, &Snapshot::Buffer::lent_ticks);
  for (const ChunkId id : pool_.HeldBy(ChunkPool::kWriter)) {
    const Loan loan = Loan::Unpack(pool_.Loan(id).load());
    if (loan.is_out && loan.MadeSince(opened.ticks) && !loan.MadeSince(snapshot.stop_ticks)) {
      ++snapshot.unreturned[static_cast<size_t>(loan.source)];
    }
  }
  for (const LossShard& shard : slots_[slot].losses) {
    for (size_t source = 0; source < kSourceCount; ++source) {
      snapshot.dropped[source] += shard.counts[source][static_cast<size_t>(Loss::kDropped)].load();
      snapshot.rejected[source] += shard.counts[source][static_cast<size_t>(Loss::kRejected)].load();
    }
  }
  return snapshot;
}

void Recorder::Narrow(size_t slot, SourceSet sources) {
  const std::lock_guard lock(mutex_);
  slots_[slot].sources.fetch_and(sources);
  Publish(WindowsOf(state_.load()));
}

void Recorder::Release(size_t slot) {
  const std::lock_guard lock(mutex_);
  if (const uint32_t open = WindowsOf(state_.load()); (open >> slot & 1) != 0) Publish(open & ~(1U << slot));
  slots_[slot].budget_chunks = 0;
  DropUnused();
}

// A writer that was slow may take a chunk in the name of a window that is already gone, so this sweeps for all the
// free slots and not only for one.
void Recorder::DropUnused() {
  if (WindowsOf(state_.load()) == 0) {
    while (const ChunkId id = pool_.TryUnpark()) pool_.Drop(id, ChunkPool::kWriter);
  }
  ChunkPool::Holders unused = 0;
  for (size_t slot = 0; slot < kMaxWindows; ++slot) unused |= slots_[slot].budget_chunks == 0 ? 1U << slot : 0;
  pool_.ReleaseAll(unused);
}

void Recorder::MakeReady() {
  int64_t affordable = 0;
  for (size_t slot = 0; slot < kMaxWindows; ++slot) {
    if ((WindowsOf(state_.load()) >> slot & 1) != 0)
      affordable = std::max(affordable, slots_[slot].bytes_left.load() / chunk::kBytes);
  }
  if (affordable == 0) return;
  headroom_.store(std::min(2 * headroom_.load(), kMaxHeadroom));
  pool_.MakeReady(static_cast<int>(std::min<int64_t>(headroom_.load(), affordable)));
}

void Recorder::KeepAhead() {
  for (int demand = 0; (demand = demand_.load()) != 2;) {
    if (demand == 0) {
      syscall(SYS_futex, &demand_, FUTEX_WAIT_PRIVATE, 0, nullptr);
      continue;
    }
    {
      const std::lock_guard lock(mutex_);
      MakeReady();
    }
    demand_.compare_exchange_strong(demand, 0);
  }
  demand_.store(0);
}

void Recorder::StopKeepingAhead() {
  demand_.store(2);
  syscall(SYS_futex, &demand_, FUTEX_WAKE_PRIVATE, 1);
}

bool Window::has_events() const {
  const Recorder::Slot& slot = recorder_.slots_[slot_];
  return slot.bytes_left.load() < static_cast<int64_t>(slot.budget_chunks * chunk::kBytes);
}

}  // namespace fleetprof::agent
