#include "agent/export/plain_run.h"

#include <algorithm>
#include <array>

namespace fleetprof::agent {
namespace {

using chunk::Load;
using chunk::Store;

// No event takes 64 bytes, even with what its last store changes beyond it.
constexpr uint32_t kMostEvents = Output::kRoom / 64;

// Four bytes of a varint hold 28 bits, which in picoseconds are 268 µs.
constexpr int kLowBits = 28;
constexpr uint32_t kLowMask = (1U << kLowBits) - 1;

// The bits that say that more bytes follow, by a varint's size.
constexpr std::array<uint32_t, 5> kContinued = {0, 0, 0x80, 0x8080, 0x808080};

// Gives each 7 of the low bits a byte.
uint32_t Spread(uint32_t low) {
  low += 3 * (low & 0x0FFFC000);
  return low + (low & 0x3F803F80);
}

// Comparisons, because counting leading zeros is slow on AMD's processors with the instructions that all x86 have.
size_t LowBytes(uint32_t low) { return 1 + size_t{low >= 1U << 7} + size_t{low >= 1U << 14} + size_t{low >= 1U << 21}; }

// An offset's bytes after the first four, and the duration's tag. They are the same for many events in a row.
struct HighBytes {
  explicit HighBytes(uint64_t high) : value(high) {
    std::array<char, 16> text{};
    char* const end = wire::Varint(text.data(), high);
    *end = wire::kEventDuration << 3;
    bytes = Load<uint64_t>(text.data());
    size = static_cast<size_t>(end + 1 - text.data());
  }

  uint64_t value;
  uint64_t bytes;
  size_t size;
};

}  // namespace

void PlainRuns::Define(uint32_t word, uint64_t id, std::string_view stats) {
  std::array<char, 16> head{};
  char* const end = wire::Number(wire::BeginMessage(head.data(), wire::kLineEvent), wire::kEventName, id);
  *end = wire::kEventOffset << 3;
  const auto head_bytes = static_cast<uint32_t>(end + 1 - head.data());
  if (head_bytes > sizeof(Name::head) || stats.size() > sizeof(Name::tail)) return Exclude(word);
  std::array<char, sizeof(Name::tail)> tail{};
  stats.copy(tail.data(), tail.size());
  names_[word] = {.head = Load<uint64_t>(head.data()),
                  .tail = Load<uint64_t>(tail.data()),
                  .head_bytes = head_bytes,
                  .fixed_bytes = head_bytes + static_cast<uint32_t>(stats.size())};
}

template <bool kWrites, bool kDrifts>
[[gnu::noinline]] size_t PlainRuns::Encode(const Segment& segment, uint32_t& at, const Place& place, char* out) const {
  // Copies, since a store through a char* could change anything else.
  const Segment own = segment;
  const Name* const names = names_.get();
  const TimeAxis axis{axis_.scale, axis_.shift_ns, kDrifts ? axis_.drift : 0};
  const uint64_t base = own.record().base_ticks;
  const uint64_t stop = snapshot_.stop_ticks;
  const int64_t latest_end = place.latest_end;
  int64_t last_start = place.last_start;
  Lanes::Nesting nesting = place.lanes.nesting();

  char* record = own.chunk + at;
  const char* const until = own.chunk + std::min<uint32_t>(own.end, at + kMostEvents * sizeof(chunk::EventRecord));
  HighBytes high(1);
  size_t bytes = 0;
  for (; record < until && chunk::IsBareEvent(record); record += sizeof(chunk::EventRecord)) {
    const chunk::Event event{record, Load<uint64_t>(record)};
    const Name& name = names[event.name_word()];
    const uint64_t start_ticks = base + event.ticks_since_base();
    const uint64_t end_ticks = own.EndOf(record);
    if (name.fixed_bytes == 0 || end_ticks > stop || end_ticks < start_ticks) break;
    const int64_t start = axis.At(start_ticks);
    const int64_t end = axis.At(end_ticks);
    if (start < last_start || end < start || end > latest_end || !nesting.TryAdd(start, end)) break;
    last_start = start;

    const uint64_t offset_ps = static_cast<uint64_t>(start) * 1000;
    const uint64_t duration_ps = static_cast<uint64_t>(end - start) * 1000;
    if (offset_ps >> kLowBits != high.value && offset_ps > kLowMask) [[unlikely]] {
      high = HighBytes(offset_ps >> kLowBits);
    }
    const bool is_usual = offset_ps > kLowMask && duration_ps <= kLowMask;
    const size_t duration_bytes = LowBytes(static_cast<uint32_t>(duration_ps));
    size_t time_bytes = 4 + high.size + duration_bytes;
    if (!is_usual) [[unlikely]] {
      time_bytes = wire::VarintBytes(offset_ps) + 1 + wire::VarintBytes(duration_ps);
    }
    const size_t size = name.fixed_bytes + time_bytes;
    if constexpr (kWrites) {
      char* const times = out + bytes + name.head_bytes;
      const uint64_t tail = name.tail;
      Store(out + bytes, name.head | (size - 2) << 8);
      if (is_usual) [[likely]] {
        Store(Store(times, Spread(offset_ps & kLowMask) | 0x80808080), high.bytes);
        Store(times + 4 + high.size, Spread(static_cast<uint32_t>(duration_ps)) | kContinued[duration_bytes]);
      } else {
        wire::Number(wire::Varint(times, offset_ps), wire::kEventDuration, duration_ps);
      }
      Store(times + time_bytes, tail);
    }
    bytes += size;
  }
  place.last_start = last_start;
  place.lanes.nesting() = nesting;
  at = static_cast<uint32_t>(record - own.chunk);
  return bytes;
}

uint32_t PlainRuns::Write(const Segment& segment, uint32_t at, Place place, LineSink& sink) const {
  // Such a segment is a ring's, and may have events that are cut.
  if (segment.record().base_ticks < snapshot_.opened.ticks) return at;
  char* const out = sink.BeginRun();
  constexpr std::array kLoops = {&PlainRuns::Encode<false, false>, &PlainRuns::Encode<false, true>,
                                 &PlainRuns::Encode<true, false>, &PlainRuns::Encode<true, true>};
  sink.EndRun((this->*kLoops[(out != nullptr ? 2 : 0) + (axis_.drift != 0 ? 1 : 0)])(segment, at, place, out));
  return at;
}

}  // namespace fleetprof::agent
