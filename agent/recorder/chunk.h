// The layout of a chunk: 32 KiB that one thread at a time appends to.
//
//   | header | segment | name | event | event | name | event args | segment | name | event |  ...free...  |
//                                                                                          ^ committed
//
// A segment record says which thread wrote the records after it. A name record precedes the events of its segment
// that use it. So a chunk holds no pointer and needs no table: it decodes by itself, in any process, and its names go
// when it goes. Records are aligned to 8 bytes.
//
// Bytes before the commit mark never change, except for the `end` of a range. A range takes its place when it begins,
// so a segment is sorted by start with parents first, and a range that never ends is still there.
#ifndef FLEETPROF_AGENT_RECORDER_CHUNK_H_
#define FLEETPROF_AGENT_RECORDER_CHUNK_H_

#include <atomic>
#include <bit>
#include <cstddef>
#include <cstdint>
#include <cstring>
#include <string_view>

#include "agent/recorder/event.h"

namespace fleetprof::agent::chunk {

inline constexpr uint32_t kFormat = 1;
inline constexpr uint32_t kBytes = 32 * 1024;
inline constexpr uint32_t kWords = kBytes / 8;

constexpr uint32_t Align(size_t bytes) { return static_cast<uint32_t>((bytes + 7) & ~size_t{7}); }

template <typename T>
T Load(const char* at) {
  T value;
  std::memcpy(&value, at, sizeof value);
  return value;
}

template <typename T>
char* Store(char* at, const T& value) {
  std::memcpy(at, &value, sizeof value);
  return at + sizeof value;
}

struct Header {
  uint32_t format;
  std::atomic<uint32_t> committed;  // Stored with release order, which publishes the records before it.
};

inline Header& HeaderOf(char* chunk) { return *reinterpret_cast<Header*>(chunk); }

// A chunk may instead be a buffer that was lent to a device's tracer. Its content is then the vendor's, and begins
// after this header.
inline constexpr uint32_t kBufferFormat = 0x80000001;

struct BufferHeader {
  Header header;
  uint64_t lent_ticks;
  SourceId source;
  uint8_t reserved[15];
};
static_assert(sizeof(BufferHeader) == 32);

// What a buffer costs a window: itself, and its records once decoded.
inline constexpr uint32_t kBufferCostBytes = kBytes + kBytes * 7 / 8;

// The low two bits of a record's first byte.
enum RecordType : uint8_t { kSegment = 1, kName = 2, kEvent = 3 };

inline RecordType TypeAt(const char* record) { return static_cast<RecordType>(*record & 3); }

struct SegmentRecord {
  RecordType type = kSegment;
  uint8_t reserved = 0;
  uint16_t tie = 0;  // How many of the thread's earlier segments have the same base, as with a coarse clock.
  uint32_t thread_id = 0;
  uint64_t base_ticks = 0;
  char thread_name[16] = {};
};

// Followed by its text.
struct NameRecord {
  RecordType type = kName;
  EventClass event_class;
  uint32_t size = 0;

  uint32_t bytes() const { return Align(sizeof(NameRecord) + size); }
};

// A NameRecord as one word. A struct that is built in bytes and then loaded whole would stall the processor.
constexpr uint64_t NameWord(const EventClass& type, uint32_t size) {
  return kName | uint64_t{static_cast<uint8_t>(type.source)} << 8 | uint64_t{static_cast<uint8_t>(type.kind)} << 16 |
         uint64_t{static_cast<uint8_t>(type.role)} << 24 | uint64_t{size} << 32;
}
static_assert(NameWord({SourceId::kTorch, EventKind::kKey, Role::kModuleStep}, 9) ==
              std::bit_cast<uint64_t>(NameRecord{kName, {SourceId::kTorch, EventKind::kKey, Role::kModuleStep}, 9}));

inline std::string_view NameText(const char* record) {
  return {record + sizeof(NameRecord), Load<NameRecord>(record).size};
}

struct EventRecord {
  static constexpr uint64_t kHasArgs = 4;
  static constexpr uint64_t kTruncated = 8;
  static constexpr int kNameShift = 4;
  static constexpr int kStartShift = 16;
  static constexpr int kStartBits = 48;

  // | ticks since the segment's base: 48 | the word at which its name record is: 12 | truncated | has args | type: 2 |
  uint64_t head;

  // The end in ticks, or while the range is open:
  //   | 1 | StepOrigin: 3 | ignored: 4 | the start's low 56 bits |
  // The start makes the value unique to this range, so one that ends after its chunk was reused changes nothing.
  uint64_t end;

  static constexpr uint64_t kOpen = uint64_t{1} << 63;
  static constexpr int kOriginShift = 60;
  static constexpr uint64_t kTicksMask = (uint64_t{1} << 56) - 1;
};

// Whether the record is an event with no arguments.
inline bool IsBareEvent(const char* record) { return (*record & (3 | EventRecord::kHasArgs)) == kEvent; }

inline std::atomic_ref<uint64_t> EndOf(char* record) {
  return std::atomic_ref(reinterpret_cast<EventRecord*>(record)->end);
}

// An event with arguments is followed by their size, a uint16_t that counts itself, and then by each argument:
//   uint16_t   | FLEETPROF_INT, _UINT, _DOUBLE or _STRING: 4 | the word at which its key's name record is: 12 |
//   8 bytes for a number, or a uint16_t size and the text for a string
inline constexpr int kArgTypeShift = 12;

static_assert(sizeof(Header) == 8 && sizeof(SegmentRecord) == 32 && sizeof(NameRecord) == 8);
static_assert(sizeof(EventRecord) == 16 && kWords == 1 << 12);
static_assert(sizeof(Header) + sizeof(SegmentRecord) + 64 + kMaxNameBytes +
                      kMaxArgs * (32 + kMaxKeyBytes + kMaxValueBytes) <=
                  kBytes,
              "The largest event must fit an empty chunk.");

// One event, as a reader sees it.
struct Event {
  char* record;
  uint64_t head;

  uint32_t name_word() const { return head >> EventRecord::kNameShift & (kWords - 1); }
  uint64_t ticks_since_base() const { return head >> EventRecord::kStartShift; }
  bool truncated() const { return (head & EventRecord::kTruncated) != 0; }
  uint32_t args_bytes() const {
    return (head & EventRecord::kHasArgs) != 0 ? Load<uint16_t>(record + sizeof(EventRecord)) : 0;
  }

  // Calls visit(key_word, const fleetprof_arg&) for each argument. The argument's own `key` is null.
  template <typename Visit>
  void ForEachArg(Visit visit) const {
    const char* const block = record + sizeof(EventRecord);
    for (uint32_t at = sizeof(uint16_t), size = args_bytes(); at < size;) {
      const uint32_t tag = Load<uint16_t>(block + at);
      fleetprof_arg arg = {nullptr, tag >> kArgTypeShift, 0, {0}};
      if (arg.type == FLEETPROF_STRING) {
        arg.size = Load<uint16_t>(block + at + 2);
        arg.value.s = block + at + 4;
        at += 4 + arg.size;
      } else {
        arg.value.u = Load<uint64_t>(block + at + 2);
        at += 10;
      }
      visit(tag & (kWords - 1), arg);
    }
  }
};

// Visits a segment's records from `at`, which is just past its SegmentRecord, by calling on_name(word, record) and
// on_event(Event). Stops at `end` or at the next segment, and returns where.
template <typename OnName, typename OnEvent>
uint32_t ForEachRecord(char* chunk, uint32_t at, uint32_t end, OnName on_name, OnEvent on_event) {
  while (at < end) {
    char* const record = chunk + at;
    if (TypeAt(record) == kEvent) {
      const Event event{record, Load<uint64_t>(record)};
      on_event(event);
      at += Align(sizeof(EventRecord) + event.args_bytes());
    } else if (TypeAt(record) == kName) {
      on_name(at / 8, record);
      at += Load<NameRecord>(record).bytes();
    } else {
      break;
    }
  }
  return at;
}

}  // namespace fleetprof::agent::chunk

#endif  // FLEETPROF_AGENT_RECORDER_CHUNK_H_
