// The part of the Recorder that lends chunks to devices' tracers.
//
// Windows pay for a buffer when it is lent, but hold it only once it is back. So no window frees a buffer that a tracer
// still has, and one that opened meanwhile gets its records too.

#include <algorithm>
#include <bit>

#include "agent/recorder/loan.h"
#include "agent/recorder/recorder.h"

namespace fleetprof::agent {
namespace {

constexpr size_t kHeaderBytes = sizeof(chunk::BufferHeader);

}  // namespace

uint32_t Recorder::WindowsWanting(SourceId source) const {
  uint32_t wanting = 0;
  // Acquire: the slots of the windows that it names are ready.
  for (uint32_t rest = WindowsOf(state_.load(std::memory_order_acquire)); rest != 0; rest &= rest - 1) {
    const int slot = std::countr_zero(rest);
    if ((slots_[slot].sources.load(std::memory_order_relaxed) & Bit(source)) != 0) wanting |= 1U << slot;
  }
  return wanting;
}

std::span<char> Recorder::Lend(SourceId source) {
  const ChunkId id = pool_.TryAcquire(ChunkPool::kWriter);
  if (id == 0) return {};
  const auto paid = static_cast<uint8_t>(Pay(WindowsWanting(source), chunk::kBufferCostBytes));
  if (paid != 0) AskForPages();
  auto& header = *reinterpret_cast<chunk::BufferHeader*>(pool_.Memory(id));
  header.header.format = chunk::kBufferFormat;
  header.lent_ticks = clock_.Ticks();
  header.source = source;
  pool_.Loan(id).store(Loan{true, source, paid, header.lent_ticks}.Pack(), std::memory_order_release);
  return {pool_.Memory(id) + kHeaderBytes, chunk::kBytes - kHeaderBytes};
}

bool Recorder::TakeBack(const void* buffer, size_t size, absl::FunctionRef<uint64_t(std::span<char>, bool)> count) {
  const ChunkId id = pool_.Find(reinterpret_cast<uintptr_t>(buffer) - kHeaderBytes);
  const Loan loan = Loan::Unpack(id != 0 ? pool_.Loan(id).exchange(0, std::memory_order_acquire) : 0);
  if (!loan.is_out) return false;
  const uint32_t wanting = WindowsWanting(loan.source);
  uint32_t paid = 0;
  for (uint32_t rest = WindowsOf(state_.load(std::memory_order_acquire)) & loan.paid; rest != 0; rest &= rest - 1) {
    Slot& slot = slots_[std::countr_zero(rest)];
    if (!loan.MadeSince(slot.opened_ticks.load(std::memory_order_relaxed))) continue;  // An earlier window paid.
    const uint32_t window = wanting & 1U << std::countr_zero(rest);
    paid |= window;
    if (size == 0 || window == 0) slot.bytes_left.fetch_add(chunk::kBufferCostBytes, std::memory_order_relaxed);
  }
  if (size > 0) {
    const std::span bytes(pool_.Memory(id) + kHeaderBytes, std::min(size, chunk::kBytes - kHeaderBytes));
    paid |= Pay(wanting & ~paid, chunk::kBufferCostBytes);
    if (paid != wanting || paid == 0) CountFor(wanting & ~paid, loan.source, Loss::kDropped, count(bytes, paid == 0));
    chunk::HeaderOf(pool_.Memory(id)).committed.store(kHeaderBytes + bytes.size(), std::memory_order_release);
    pool_.Share(id, paid);
  }
  pool_.Drop(id, ChunkPool::kWriter);
  return true;
}

}  // namespace fleetprof::agent
