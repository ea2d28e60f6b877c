// A file's bytes as a sliding window, with gzip, zstd and UTF-16 undone. They are told by content, not by name.
//
//   while (input.Fill(16)) input.Consume(Parse(input.window()));
//   if (!input.status().ok()) ...
#ifndef FLEETPROF_TRACE_READ_INPUT_H_
#define FLEETPROF_TRACE_READ_INPUT_H_

#include <cstdint>
#include <filesystem>
#include <memory>
#include <string>
#include <string_view>

#include "absl/status/statusor.h"

namespace fleetprof::trace {

class ByteSource;

class Input {
 public:
  // A pipe is copied to a temporary file first, because XPlane is read twice.
  static absl::StatusOr<std::unique_ptr<Input>> Open(const std::filesystem::path& path);
  ~Input();

  // The bytes that are at hand. A zero byte follows them.
  std::string_view window() const { return {buffer_.data() + begin_, end_ - begin_}; }

  // Makes the window at least `size` bytes long, and may move it. False if the data ends first.
  bool Fill(size_t size) { return end_ - begin_ >= size || ReadMore(size); }
  void Consume(size_t size) { begin_ += size; }

  // Like Consume, for more than the window. False if the data ends first.
  bool Skip(uint64_t size);
  void Rewind();

  // Of the window's start, in decoded bytes.
  uint64_t offset() const { return buffer_offset_ + begin_; }

  // How much of the file has been read, from 0 to 1.
  double share_read() const;

  // Why the data ended, if that was a fault.
  const absl::Status& status() const { return status_; }
  // Whether compressed data stopped in mid-stream.
  bool cut_short() const;
  // Whether offsets differ from those in the file.
  bool decoded() const { return decoded_; }

 private:
  Input(int fd, uint64_t file_size);
  bool ReadMore(size_t size);

  int fd_;
  uint64_t file_size_;
  std::unique_ptr<ByteSource> source_;
  std::string buffer_;
  size_t begin_ = 0;
  size_t end_ = 0;
  uint64_t buffer_offset_ = 0;
  bool decoded_ = false;
  bool ended_ = false;
  absl::Status status_;
};

}  // namespace fleetprof::trace

#endif  // FLEETPROF_TRACE_READ_INPUT_H_
