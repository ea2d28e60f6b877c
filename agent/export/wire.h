// Protobuf's wire format, for the messages of proto/xplane.proto. Traces are encoded with these and never built as
// objects.
//
// The functions that take a `char*` write there unchecked, and return the end of what they wrote.
#ifndef FLEETPROF_AGENT_EXPORT_WIRE_H_
#define FLEETPROF_AGENT_EXPORT_WIRE_H_

#include <array>
#include <bit>
#include <cstdint>
#include <cstring>
#include <string>
#include <string_view>

#include "trace/utf8.h"

namespace fleetprof::agent::wire {

// Field numbers.
inline constexpr int kSpacePlane = 1, kSpaceWarning = 3, kSpaceHostname = 4;
inline constexpr int kPlaneId = 1, kPlaneName = 2, kPlaneLine = 3, kPlaneEventName = 4, kPlaneStatName = 5;
inline constexpr int kPlaneStat = 6;
inline constexpr int kLineId = 1, kLineName = 2, kLineEvent = 4;
inline constexpr int kEventName = 1, kEventOffset = 2, kEventDuration = 3, kEventStat = 4;
inline constexpr int kStatName = 1, kStatDouble = 2, kStatUint = 3, kStatInt = 4, kStatString = 5, kStatRef = 7;

constexpr size_t VarintBytes(uint64_t value) { return (static_cast<size_t>(std::bit_width(value | 1)) * 9 + 64) / 64; }

// A length-delimited field with its tag and length.
constexpr uint64_t FieldBytes(uint64_t size) { return 1 + VarintBytes(size) + size; }

inline char* Varint(char* at, uint64_t value) {
  for (; value >= 0x80; value >>= 7) *at++ = static_cast<char>(value | 0x80);
  *at++ = static_cast<char>(value);
  return at;
}

inline char* Number(char* at, int field, uint64_t value) {
  *at = static_cast<char>(field << 3);
  return Varint(at + 1, value);
}

// What precedes a length-delimited field's content.
inline char* Header(char* at, int field, uint64_t size) {
  *at = static_cast<char>(field << 3 | 2);
  return Varint(at + 1, size);
}

// Leaves one byte for the length, which nearly always is enough. Returns where the body goes.
inline char* BeginMessage(char* at, int field) { return Header(at, field, 0); }

inline char* EndMessage(char* body, char* end) {
  const auto size = static_cast<size_t>(end - body);
  if (size < 0x80) [[likely]] {
    body[-1] = static_cast<char>(size);
    return end;
  }
  std::memmove(body + VarintBytes(size) - 1, body, size);
  return Varint(body - 1, size) + size;
}

// An XEvent's fields, up to its stats.
inline char* EventFields(char* at, uint64_t name_id, int64_t start_ns, int64_t end_ns) {
  at = Number(at, kEventName, name_id);
  at = Number(at, kEventOffset, static_cast<uint64_t>(start_ns) * 1000);
  return Number(at, kEventDuration, static_cast<uint64_t>(end_ns - start_ns) * 1000);
}

// `arm` is kStatUint, kStatInt or kStatRef.
inline char* NumberStat(char* at, uint64_t name_id, int arm, uint64_t value, int field = kEventStat) {
  char* const body = BeginMessage(at, field);
  at = Number(Number(body, kStatName, name_id), arm, value);
  body[-1] = static_cast<char>(at - body);  // At most 22.
  return at;
}

inline char* DoubleStat(char* at, uint64_t name_id, double value, int field = kEventStat) {
  char* const body = BeginMessage(at, field);
  at = Number(body, kStatName, name_id);
  *at = kStatDouble << 3 | 1;
  std::memcpy(at + 1, &value, sizeof value);
  return EndMessage(body, at + 1 + sizeof value);
}

// Needs room for three times the text and 32 bytes, since bytes that are not UTF-8 are replaced.
inline char* StringStat(char* at, uint64_t name_id, std::string_view text, int field = kEventStat) {
  std::string mended;
  if (!trace::IsUtf8(text)) [[unlikely]] {
    text = mended = trace::ToUtf8(text);
  }
  char* const body = BeginMessage(at, field);
  at = Header(Number(body, kStatName, name_id), kStatString, text.size());
  return EndMessage(body, at + text.copy(at, text.size()));
}

// ---- Whole fields as strings, for what is written once ----

inline std::string NumberField(int field, uint64_t value) {
  std::array<char, 16> bytes{};
  return {bytes.data(), Number(bytes.data(), field, value)};
}

inline std::string FieldHeader(int field, uint64_t size) {
  std::array<char, 16> bytes{};
  return {bytes.data(), Header(bytes.data(), field, size)};
}

inline std::string MessageField(int field, std::string_view body) {
  return FieldHeader(field, body.size()).append(body);
}

inline std::string TextField(int field, std::string_view text) { return MessageField(field, trace::ToUtf8(text)); }

// An entry of kPlaneEventName or kPlaneStatName.
inline std::string NameField(int field, uint64_t id, std::string_view name) {
  return MessageField(field, NumberField(1, id) + MessageField(2, NumberField(1, id) + TextField(2, name)));
}

// A stat of a plane, whose value is the field `value`.
inline std::string PlaneStatField(uint64_t name_id, const std::string& value) {
  return MessageField(kPlaneStat, NumberField(kStatName, name_id) + value);
}

}  // namespace fleetprof::agent::wire

#endif  // FLEETPROF_AGENT_EXPORT_WIRE_H_
