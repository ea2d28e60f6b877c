#include "agent/ring/check_chunk.h"

#include <algorithm>
#include <bitset>

#include "agent/recorder/chunk.h"

namespace fleetprof::agent {
namespace {

using chunk::EventRecord;

class Checker {
 public:
  Checker(char* memory, uint32_t size, uint64_t earliest, uint64_t latest)
      : memory_(memory), size_(size), earliest_(earliest), latest_(latest) {}

  // Each returns the size of the record at `at`, or 0 if it makes no sense.
  uint32_t Check(uint32_t at) {
    const chunk::RecordType type = chunk::TypeAt(memory_ + at);
    if (type == chunk::kSegment) return Segment(at);
    if (!has_segment_) return 0;
    return type == chunk::kName ? Name(at) : type == chunk::kEvent ? Event(at) : 0;
  }

  CheckedChunk found;

 private:
  bool IsTime(uint64_t ticks) const { return ticks >= earliest_ && ticks <= latest_; }

  uint32_t Segment(uint32_t at) {
    if (size_ - at < sizeof(chunk::SegmentRecord)) return 0;
    const auto segment = chunk::Load<chunk::SegmentRecord>(memory_ + at);
    base_ = segment.base_ticks;
    has_segment_ = true;
    names_.reset();
    keys_.reset();
    return IsTime(base_) && segment.thread_id <= 1 << 22 ? sizeof segment : 0;
  }

  uint32_t Name(uint32_t at) {
    const auto name = chunk::Load<chunk::NameRecord>(memory_ + at);
    const EventClass type = name.event_class;
    if (name.size > kMaxNameBytes || name.bytes() > size_ - at || static_cast<size_t>(type.source) >= kSourceCount ||
        type.kind > EventKind::kKey || type.role > Role::kModuleStep) {
      return 0;
    }
    (type.kind == EventKind::kKey ? keys_ : names_).set(at / 8);
    return name.bytes();
  }

  uint32_t Event(uint32_t at) {
    const chunk::Event event{memory_ + at, chunk::Load<uint64_t>(memory_ + at)};
    const bool has_args = (event.head & EventRecord::kHasArgs) != 0;
    if (size_ - at < sizeof(EventRecord) + (has_args ? 8 : 0) || !names_[event.name_word()]) return 0;
    const uint32_t bytes = chunk::Align(sizeof(EventRecord) + event.args_bytes());
    const uint64_t start = base_ + event.ticks_since_base();
    const auto end = chunk::Load<EventRecord>(event.record).end;
    const bool is_open = (end & EventRecord::kOpen) != 0;
    if (bytes > size_ - at || !IsTime(start) || (!is_open && !IsTime(end))) return 0;
    if (has_args && !AreArguments(event.record + sizeof(EventRecord), event.args_bytes())) return 0;
    found.first_ticks = std::min(found.first_ticks, start);
    found.last_ticks = std::max({found.last_ticks, start, is_open ? 0 : end});
    return bytes;
  }

  bool AreArguments(const char* block, uint32_t size) const {
    uint32_t at = sizeof(uint16_t);
    for (size_t count = 0; at + 4 <= size; ++count) {
      const uint32_t tag = chunk::Load<uint16_t>(block + at);
      const uint32_t type = tag >> chunk::kArgTypeShift;
      const uint32_t text_size = type == FLEETPROF_STRING ? chunk::Load<uint16_t>(block + at + 2) : 0;
      if (count == kMaxArgs || type > FLEETPROF_STRING || text_size > kMaxValueBytes ||
          !keys_[tag & (chunk::kWords - 1)])
        return false;
      at += type == FLEETPROF_STRING ? 4 + text_size : 10;
    }
    return at == size;
  }

  char* const memory_;
  const uint32_t size_;
  const uint64_t earliest_;
  const uint64_t latest_;
  bool has_segment_ = false;
  uint64_t base_ = 0;
  std::bitset<chunk::kWords> names_;
  std::bitset<chunk::kWords> keys_;
};

}  // namespace

CheckedChunk CheckChunk(char* memory, uint64_t earliest_ticks, uint64_t latest_ticks) {
  chunk::Header& header = chunk::HeaderOf(memory);
  const uint32_t committed = header.committed.load();
  const uint32_t size = header.format == chunk::kFormat ? std::min(committed, chunk::kBytes) / 8 * 8 : 0;
  Checker checker(memory, size, earliest_ticks, latest_ticks);
  uint32_t at = sizeof header;
  for (uint32_t bytes = 0; at < size && (bytes = checker.Check(at)) != 0;) at += bytes;
  checker.found.is_torn = at != committed;
  header.committed.store(at);
  return checker.found;
}

}  // namespace fleetprof::agent
