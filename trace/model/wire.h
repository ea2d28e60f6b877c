// Protobuf's wire format, read and written in place. Generated classes would take ten times the file's size.
//
//   for (wire::Reader reader(bytes); reader.Next();) {
//     if (reader.Is(2, wire::kBytes)) name = reader.bytes();
//   }
#ifndef FLEETPROF_TRACE_MODEL_WIRE_H_
#define FLEETPROF_TRACE_MODEL_WIRE_H_

#include <bit>
#include <cstdint>
#include <cstring>
#include <string>
#include <string_view>

namespace fleetprof::trace::wire {

enum Type : uint8_t { kVarint = 0, kFixed64 = 1, kBytes = 2, kFixed32 = 5 };

inline constexpr size_t kMaxVarintBytes = 10;

constexpr uint64_t Tag(uint64_t field, Type type) { return field << 3 | type; }
constexpr size_t VarintSize(uint64_t value) { return (std::bit_width(value | 1) + 6) / 7; }

inline void PutVarint(std::string& out, uint64_t value) {
  for (; value >= 0x80; value >>= 7) out.push_back(static_cast<char>(value | 0x80));
  out.push_back(static_cast<char>(value));
}

inline void PutNumber(std::string& out, int field, uint64_t value) {
  PutVarint(out, Tag(field, kVarint));
  PutVarint(out, value);
}

inline void PutFixed64(std::string& out, int field, uint64_t bits) {
  static_assert(std::endian::native == std::endian::little);
  PutVarint(out, Tag(field, kFixed64));
  out.append(reinterpret_cast<const char*>(&bits), sizeof bits);
}

// Begins a string or a message whose `size` bytes the caller writes next.
inline void PutHeader(std::string& out, int field, size_t size) {
  PutVarint(out, Tag(field, kBytes));
  PutVarint(out, size);
}

inline void PutBytes(std::string& out, int field, std::string_view bytes) {
  PutHeader(out, field, bytes.size());
  out.append(bytes);
}

// Never reads outside its bytes. After a fault, ok() is false and nothing more is read.
class Reader {
 public:
  explicit Reader(std::string_view bytes) : at_(bytes.data()), end_(bytes.data() + bytes.size()) {}

  // Moves to the next field. False at the end, or at a fault.
  bool Next() {
    if (at_ == end_) return false;
    tag_ = Varint();
    if (tag_ < 8) return Fail();
    switch (tag_ & 7) {
      case kVarint:
        value_ = Varint();
        return ok_;
      case kBytes:
        value_ = Varint();
        return ok_ && Take(value_);
      case kFixed64:
        return TakeFixed(8);
      case kFixed32:
        return TakeFixed(4);
      default:
        return Fail();
    }
  }

  uint64_t Varint() {
    uint64_t value = 0;
    for (int shift = 0; at_ != end_ && shift < 64; shift += 7) {
      const auto byte = static_cast<unsigned char>(*at_++);
      value |= uint64_t{byte & 0x7FU} << shift;
      if (byte < 0x80) return value;
    }
    Fail();
    return 0;
  }

  bool ok() const { return ok_; }
  const char* position() const { return at_; }

  // The present field.
  uint64_t tag() const { return tag_; }
  bool Is(int field, Type type) const { return tag_ == Tag(field, type); }
  uint64_t number() const { return value_; }
  int64_t signed_number() const { return static_cast<int64_t>(value_); }
  std::string_view bytes() const { return {at_ - value_, value_}; }

 private:
  bool Fail() {
    at_ = end_;
    return ok_ = false;
  }
  bool Take(uint64_t size) {
    if (size > static_cast<uint64_t>(end_ - at_)) return Fail();
    at_ += size;
    return true;
  }
  bool TakeFixed(size_t size) {
    if (!Take(size)) return false;
    value_ = 0;
    std::memcpy(&value_, at_ - size, size);
    return true;
  }

  const char* at_;
  const char* end_;
  uint64_t tag_ = 0;
  uint64_t value_ = 0;
  bool ok_ = true;
};

}  // namespace fleetprof::trace::wire

#endif  // FLEETPROF_TRACE_MODEL_WIRE_H_
