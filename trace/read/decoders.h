// Layers that turn one stream of bytes into another.
#ifndef FLEETPROF_TRACE_READ_DECODERS_H_
#define FLEETPROF_TRACE_READ_DECODERS_H_

#include <memory>
#include <span>
#include <string>
#include <string_view>

#include "absl/status/statusor.h"

namespace fleetprof::trace {

class ByteSource {
 public:
  virtual ~ByteSource() = default;

  // Returns how many bytes it wrote to `out`, which holds at least 4. 0 is the end.
  virtual absl::StatusOr<size_t> Read(std::span<char> out) = 0;

  // Whether the end came in the middle of something.
  virtual bool cut_short() const { return false; }
};

// Gives `head`, and then what `rest` gives. It puts back bytes that were read to see what follows.
std::unique_ptr<ByteSource> Prepend(std::string head, std::unique_ptr<ByteSource> rest);

// The decoder for data that begins with `head`, or null if it needs none. UTF-16 becomes UTF-8.
using DecoderFactory = std::unique_ptr<ByteSource> (*)(std::unique_ptr<ByteSource>);
DecoderFactory DecoderFor(std::string_view head);

// Appends a character in UTF-8.
void AppendCodePoint(std::string& out, char32_t code);

}  // namespace fleetprof::trace

#endif  // FLEETPROF_TRACE_READ_DECODERS_H_
