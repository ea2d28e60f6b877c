// Reads the tensors among a range's inputs. Valid only inside a start callback.
//
// It reads their fields and calls no accessor that a subclass could override, so it runs no Python and is invisible to
// torch.compile. Tensors with symbolic or ragged sizes therefore show placeholders.
#ifndef FLEETPROF_AGENT_SOURCES_TORCH_INPUTS_H_
#define FLEETPROF_AGENT_SOURCES_TORCH_INPUTS_H_

#include <array>
#include <cstddef>
#include <cstdint>
#include <span>
#include <string_view>

#include "agent/recorder/event.h"
#include "agent/sources/torch/abi.h"

namespace fleetprof::agent::torch {

// What differs between versions of PyTorch. FindLayout measures it.
struct Layout {
  size_t inputs_offset = 0;  // In a RecordFunction, of a pointer and a count.
  size_t sizes_offset = 0;   // In a tensor's impl. The rank is the word before.
  uint32_t tensor_tag = 0;
  uint32_t list_tag = 0;
  const char* undefined_tensor = nullptr;
  int32_t (*get_dtype)(const Tensor*, int32_t*) = nullptr;

  // A tensor keeps up to this many sizes in place, and more behind a pointer.
  static constexpr size_t kInlineSizes = 5;
  // A list is a reference-counted object that continues with a std::vector.
  static constexpr size_t kListItemsOffset = 16;

  std::span<const Value> Inputs(const RecordFunction* range) const;
  std::span<const int64_t> Sizes(const char* impl) const;
  static std::span<const Value> Items(const Value& list);
};

// Longer than an argument may be. So the recorder counts a text that was cut, and room is checked only between pieces.
using ShapeBuffer = std::array<char, kMaxValueBytes + 128>;

// "float32[8,64], (int64[3], int64[])": the tensors and the lists of tensors, in order. Empty if there are none.
std::string_view FormatShapes(const Layout& layout, std::span<const Value> inputs, ShapeBuffer& buffer);

// What a collective is given, summed over its tensors.
struct Payload {
  uint64_t elements = 0;
  uint64_t bytes = 0;
  std::string_view dtype;  // Of the first tensor. Empty if there is none.
};

Payload MeasurePayload(const Layout& layout, std::span<const Value> inputs);

}  // namespace fleetprof::agent::torch

#endif  // FLEETPROF_AGENT_SOURCES_TORCH_INPUTS_H_
