// Gathers encoded bytes into pieces for a sink, leaving out those before an offset.
//
//   out.Advance(Encode(out.cursor()));   // at most kRoom bytes
//   out.Append(text);
//   absl::Status status = out.Finish();
//
// After the sink's first error, everything is discarded.
#ifndef FLEETPROF_AGENT_EXPORT_OUTPUT_H_
#define FLEETPROF_AGENT_EXPORT_OUTPUT_H_

#include <algorithm>
#include <cstdint>
#include <memory>
#include <string_view>

#include "agent/export/export.h"

namespace fleetprof::agent {

class Output {
 public:
  // Always free at the cursor. The largest event fits it.
  static constexpr size_t kRoom = 56 * 1024;

  Output(size_t piece_bytes, uint64_t offset, const ExportPlan::Sink& sink)
      : buffer_(std::make_unique_for_overwrite<char[]>(piece_bytes + kRoom)),
        at_(buffer_.get()),
        full_(at_ + piece_bytes),
        offset_(offset),
        sink_(sink) {}

  char* cursor() const { return at_; }

  void Advance(char* end) {
    at_ = end;
    if (at_ >= full_) [[unlikely]] {
      Flush();
    }
  }

  void Append(std::string_view bytes) {
    for (size_t size = 0; !bytes.empty(); bytes.remove_prefix(size)) {
      size = bytes.copy(at_, kRoom);
      Advance(at_ + size);
    }
  }

  // Passes over the next `bytes` if nobody would see them, which spares encoding them.
  bool TrySkip(uint64_t bytes) {
    if (ok() && position() + bytes > offset_) return false;
    flushed_ = position() + bytes;
    at_ = buffer_.get();
    return true;
  }

  uint64_t position() const { return flushed_ + static_cast<uint64_t>(at_ - buffer_.get()); }
  bool ok() const { return status_.ok(); }

  absl::Status Finish() {
    Flush();
    return status_;
  }

 private:
  void Flush() {
    std::string_view piece(buffer_.get(), at_);
    piece.remove_prefix(std::min<uint64_t>(piece.size(), offset_ - std::min(offset_, flushed_)));
    flushed_ = position();
    at_ = buffer_.get();
    if (ok() && !piece.empty()) status_ = sink_(piece);
  }

  std::unique_ptr<char[]> buffer_;
  char* at_;
  char* const full_;
  uint64_t flushed_ = 0;
  const uint64_t offset_;
  const ExportPlan::Sink& sink_;
  absl::Status status_;
};

}  // namespace fleetprof::agent

#endif  // FLEETPROF_AGENT_EXPORT_OUTPUT_H_
