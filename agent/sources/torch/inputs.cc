#include "agent/sources/torch/inputs.h"

#include <algorithm>
#include <charconv>
#include <cstring>

namespace fleetprof::agent::torch {
namespace {

template <typename T>
T Read(const void* object, size_t offset) {
  T value;
  std::memcpy(&value, static_cast<const char*>(object) + offset, sizeof(T));
  return value;
}

struct Dtype {
  // All the types that have no name here take at most a byte.
  constexpr Dtype() : Dtype("other", 1) {}
  constexpr Dtype(std::string_view text, uint8_t element_bytes)
      : name_size(static_cast<uint8_t>(text.size())), bytes(element_bytes) {
    std::ranges::copy(text, name);
  }

  char name[16] = {};  // Of one length, which is quick to copy.
  uint8_t name_size;
  uint8_t bytes;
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

const Dtype& DtypeOf(const Layout& layout, const Value& tensor) {
  static constexpr Dtype kOther;
  int32_t number = -1;
  layout.get_dtype(reinterpret_cast<const Tensor*>(&tensor), &number);
  return static_cast<size_t>(number) < kDtypes.size() ? kDtypes[number] : kOther;
}

// Collectives take lists of lists. TorchScript allows a list to hold itself.
constexpr int kMaxListDepth = 2;

// These write at `at` and return the new end. They stop soon after `limit`.

char* WriteTensor(const Layout& layout, const Value& tensor, char* at, const char* limit) {
  const Dtype& dtype = DtypeOf(layout, tensor);
  std::memcpy(at, dtype.name, sizeof dtype.name);
  at += dtype.name_size;
  *at++ = '[';
  for (const int64_t size : layout.Sizes(tensor.payload)) {
    if (at > limit) break;
    at = std::to_chars(at, at + 20, size).ptr;
    *at++ = ',';
  }
  at -= at[-1] == ',' ? 1 : 0;
  *at++ = ']';
  return at;
}

char* WriteValues(const Layout& layout, std::span<const Value> values, int depth, char* at, const char* limit) {
  const char* const start = at;
  for (const Value& value : values) {
    const bool is_tensor = IsTensor(layout, value);
    if (!is_tensor && (value.tag != layout.list_tag || depth == kMaxListDepth)) continue;
    if (at > limit) break;
    char* const item = at != start ? std::copy_n(", ", 2, at) : at;
    if (is_tensor) {
      at = WriteTensor(layout, value, item, limit);
    } else if (char* const end = WriteValues(layout, Layout::Items(value), depth + 1, item + 1, limit);
               end != item + 1) {
      *item = '(';
      *end = ')';
      at = end + 1;
    }
  }
  return at;
}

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
  return {buffer.data(), WriteValues(layout, inputs, 0, buffer.data(), buffer.data() + kMaxValueBytes + 8)};
}

Payload MeasurePayload(const Layout& layout, std::span<const Value> inputs) {
  Payload payload;
  for (const Value& value : inputs) {
    if (!IsTensor(layout, value)) continue;
    uint64_t elements = 1;
    for (const int64_t size : layout.Sizes(value.payload)) elements *= static_cast<uint64_t>(size);
    const Dtype& dtype = DtypeOf(layout, value);
    payload.elements += elements;
    payload.bytes += elements * dtype.bytes;
    if (payload.dtype.empty()) payload.dtype = {dtype.name, dtype.name_size};
  }
  return payload;
}

}  // namespace fleetprof::agent::torch
