// One thread's place in its chunk, and the names that its segment has defined. Only that thread uses it.
#ifndef FLEETPROF_AGENT_RECORDER_THREAD_WRITER_H_
#define FLEETPROF_AGENT_RECORDER_THREAD_WRITER_H_

#include <array>
#include <bit>
#include <cstdint>
#include <string_view>

#include "agent/recorder/chunk.h"
#include "agent/recorder/event.h"

namespace fleetprof::agent {

// The last 8 bytes of a text, or all of a shorter one. Reads nothing outside it.
inline uint64_t LastWord(const char* text, size_t size) {
  if (size >= 8) return chunk::Load<uint64_t>(text + size - 8);
  if (size >= 4) return chunk::Load<uint32_t>(text) | uint64_t{chunk::Load<uint32_t>(text + size - 4)} << 32;
  if (size == 0) return 0;
  const auto byte = [text](size_t at) { return uint64_t{static_cast<uint8_t>(text[at])}; };
  return byte(0) | byte(size / 2) << 8 | byte(size - 1) << 16;
}

// The high bits are the good ones. Names are known by content, since callers reuse one address for many.
inline uint64_t HashName(std::string_view name) {
  constexpr uint64_t kOdd = 0x9E3779B97F4A7C15;
  uint64_t hash = name.size();
  for (size_t at = 0; at + 8 < name.size(); at += 8) {
    hash = std::rotl((hash ^ chunk::Load<uint64_t>(name.data() + at)) * kOdd, 29);
  }
  return (hash ^ LastWord(name.data(), name.size())) * kOdd;
}

class ThreadWriter {
 public:
  // | StepOrigin: 4 | the word at which the name's record is: 12 |, or 0 for a name that is not defined.
  using NameRef = uint16_t;
  static constexpr int kOriginShift = 12;

  // Writes a segment record at the chunk's commit mark, and forgets all names.
  void BeginSegment(char* chunk, uint64_t base_ticks);
  void Leave() { chunk_ = nullptr, at_ = chunk::kBytes; }

  bool Holds(const char* record) const {
    return reinterpret_cast<uintptr_t>(record) - reinterpret_cast<uintptr_t>(chunk_) < chunk::kBytes &&
           chunk_ != nullptr;
  }

  uint32_t room() const { return chunk::kBytes - at_; }

  // Whether an event's head can hold this time.
  bool Reaches(uint64_t ticks) const { return (ticks - base_ticks_) >> chunk::EventRecord::kStartBits == 0; }

  [[gnu::always_inline]] NameRef Find(const EventClass& type, std::string_view name, uint64_t hash) const {
    const NameRef ref = FindAtOnce(type, name, hash);
    return ref != 0 ? ref : FindFurther(chunk::NameWord(type, Size(name)), name, hash);
  }

  // Looks only in the first place, where nearly all names are. An empty one points to the chunk's header, which is no
  // name's record.
  [[gnu::always_inline]] NameRef FindAtOnce(const EventClass& type, std::string_view name, uint64_t hash) const {
    const NameRef ref = names_[Slot(hash)];
    return Names(ref, chunk::NameWord(type, Size(name)), name) ? ref : 0;
  }

  // The caller has checked that there is room, here and below.
  NameRef Define(EventClass type, std::string_view name, uint64_t hash, StepOrigin origin);

  // Where the next event's arguments go.
  char* args() const { return chunk_ + at_ + sizeof(chunk::EventRecord); }

  // Writes an event in front of its arguments, and commits it.
  Range Append(NameRef name, uint64_t ticks, bool is_range, uint64_t flags = 0, uint32_t args_bytes = 0) {
    using chunk::EventRecord;
    char* const record = chunk_ + at_;
    const uint64_t origin = name >> kOriginShift;
    const uint64_t token = EventRecord::kOpen | origin << EventRecord::kOriginShift | (ticks & EventRecord::kTicksMask);
    chunk::Store(record, (ticks - base_ticks_) << EventRecord::kStartShift |
                             uint64_t{name & (chunk::kWords - 1)} << EventRecord::kNameShift | flags | chunk::kEvent);
    chunk::EndOf(record).store(is_range ? token : ticks, std::memory_order_relaxed);
    at_ += chunk::Align(sizeof(EventRecord) + args_bytes);
    chunk::HeaderOf(chunk_).committed.store(at_, std::memory_order_release);
    return is_range ? Range{record, token} : Range{};
  }

 private:
  static constexpr int kSlotBits = 10;
  static constexpr size_t kProbes = 4;

  static size_t Slot(uint64_t hash) { return hash >> (64 - kSlotBits); }
  static uint32_t Size(std::string_view name) { return static_cast<uint32_t>(name.size()); }

  NameRef FindFurther(uint64_t word, std::string_view name, uint64_t hash) const;

  [[gnu::always_inline]] bool Names(NameRef ref, uint64_t word, std::string_view name) const {
    const char* const record = chunk_ + size_t{ref & (chunk::kWords - 1)} * 8;
    if (chunk::Load<uint64_t>(record) != word) return false;
    const char* const text = record + sizeof(chunk::NameRecord);
    for (size_t at = 0; at + 8 < name.size(); at += 8) {
      if (chunk::Load<uint64_t>(text + at) != chunk::Load<uint64_t>(name.data() + at)) return false;
    }
    return LastWord(text, name.size()) == LastWord(name.data(), name.size());
  }

  char* chunk_ = nullptr;
  uint32_t at_ = chunk::kBytes;
  uint32_t thread_id_ = 0;
  uint64_t base_ticks_ = 0;
  uint16_t tie_ = 0;
  std::array<NameRef, (1 << kSlotBits) + kProbes> names_{};
};

}  // namespace fleetprof::agent

#endif  // FLEETPROF_AGENT_RECORDER_THREAD_WRITER_H_
