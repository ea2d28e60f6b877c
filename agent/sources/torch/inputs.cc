#include "agent/sources/torch/inputs.h"

#include <charconv>
#include <cstring>
#include <utility>

namespace fleetprof::agent::torch {
namespace {

template <typename T>
T Read(const void* object, size_t offset) {
  T value;
  std::memcpy(&value, static_cast<const char*>(object) + offset, sizeof value);
  return value;
}

struct Dtype {
  std::string_view name = "other";
  uint8_t bytes = 1;  // True of all the narrow types that have no name here.
};

// By c10::ScalarType, whose numbers are fixed because saved models hold them.
constexpr std::array<Dtype, 46> kDtypes = [] {
  std::array<Dtype, 46> dtypes = {{
      {"uint8", 1},           {"int8", 1},
      {"int16", 2},           {"int32", 4},
      {"int64", 8},           {"float16", 2},
      {"float32", 4},         {"float64", 8},
      {"complex32", 4},       {"complex64", 8},
      {"complex128", 16},     {"bool", 1},
      {"qint8", 1},           {"quint8", 1},
      {"qint32", 4},          {"bfloat16", 2},
      {"quint4x2", 1},        {"quint2x4", 1},
      {"bits1x8", 1},         {"bits2x4", 1},
      {"bits4x2", 1},         {"bits8", 1},
      {"bits16", 2},          {"float8_e5m2", 1},
      {"float8_e4m3fn", 1},   {"float8_e5m2fnuz", 1},
      {"float8_e4m3fnuz", 1}, {"uint16", 2},
      {"uint32", 4},          {"uint64", 8},
  }};
  dtypes[44] = {"float8_e8m0fnu", 1};
  dtypes[45] = {"float4_e2m1fn_x2", 1};
  return dtypes;
}();

bool IsTensor(const Layout& layout, const Value& value) {
  return value.tag == layout.tensor_tag && value.payload != layout.undefined_tensor;
}

Dtype DtypeOf(const Layout& layout, const Value& tensor) {
  int32_t number = -1;
  layout.get_dtype(reinterpret_cast<const Tensor*>(&tensor), &number);
  return static_cast<size_t>(number) < kDtypes.size() ? kDtypes[number] : Dtype{};
}

class ShapeWriter {
 public:
  ShapeWriter(const Layout& layout, ShapeBuffer& buffer) : layout_(layout), buffer_(buffer) {}

  std::string_view text() const { return {buffer_.data(), size_}; }

  // Returns whether it wrote anything.
  bool WriteAll(std::span<const Value> values, int depth) {
    const size_t start = size_;
    for (const Value& value : values) {
      if (size_ == buffer_.size()) break;
      const size_t before = size_;
      if (IsTensor(layout_, value)) {
        if (before != start) Write(", ");
        WriteTensor(value);
      } else if (value.tag == layout_.list_tag && depth < kMaxDepth) {
        Write(before != start ? ", (" : "(");
        WriteAll(Layout::Items(value), depth + 1) ? Write(")") : void(size_ = before);
      }
    }
    return size_ != start;
  }

 private:
  // Collectives take lists of lists. TorchScript allows a list to hold itself.
  static constexpr int kMaxDepth = 2;

  void WriteTensor(const Value& tensor) {
    Write(DtypeOf(layout_, tensor).name);
    std::string_view separator = "[";
    for (const int64_t size : layout_.Sizes(tensor.payload)) {
      Write(std::exchange(separator, ","));
      char digits[20];
      Write({digits, std::to_chars(digits, digits + sizeof digits, size).ptr});
    }
    Write(separator == "[" ? "[]" : "]");
  }

  void Write(std::string_view text) { size_ += text.copy(buffer_.data() + size_, buffer_.size() - size_); }

  const Layout& layout_;
  ShapeBuffer& buffer_;
  size_t size_ = 0;
};

}  // namespace

std::span<const Value> Layout::Inputs(const RecordFunction* range) const {
  return {Read<const Value*>(range, inputs_offset), Read<size_t>(range, inputs_offset + sizeof(void*))};
}

std::span<const int64_t> Layout::Sizes(const char* impl) const {
  const auto rank = Read<size_t>(impl, sizes_offset - sizeof(size_t));
  if (rank > kInlineSizes) return {Read<const int64_t*>(impl, sizes_offset), rank};
  return {reinterpret_cast<const int64_t*>(impl + sizes_offset), rank};
}

std::span<const Value> Layout::Items(const Value& list) {
  return {Read<const Value*>(list.payload, kListItemsOffset),
          Read<const Value*>(list.payload, kListItemsOffset + sizeof(void*))};
}

std::string_view FormatShapes(const Layout& layout, std::span<const Value> inputs, ShapeBuffer& buffer) {
  ShapeWriter writer(layout, buffer);
  writer.WriteAll(inputs, 0);
  return writer.text();
}

Payload MeasurePayload(const Layout& layout, std::span<const Value> inputs) {
  Payload payload;
  for (const Value& value : inputs) {
    if (!IsTensor(layout, value)) continue;
    uint64_t elements = 1;
    for (const int64_t size : layout.Sizes(value.payload)) elements *= static_cast<uint64_t>(size);
    const Dtype dtype = DtypeOf(layout, value);
    payload.elements += elements;
    payload.bytes += elements * dtype.bytes;
    if (payload.dtype.empty()) payload.dtype = dtype.name;
  }
  return payload;
}

}  // namespace fleetprof::agent::torch
