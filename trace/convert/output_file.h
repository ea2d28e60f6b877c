// A file that is written piece by piece, compressed if need be, and that appears whole or not at all.
//
//   OutputFile file;
//   file.Open(path, Compression::kGzip);
//   for (...) { file.buffer() += piece; file.Drain(); }
//   absl::Status saved = file.Commit(/*replace=*/false);
#ifndef FLEETPROF_TRACE_CONVERT_OUTPUT_FILE_H_
#define FLEETPROF_TRACE_CONVERT_OUTPUT_FILE_H_

#include <filesystem>
#include <memory>
#include <string>

#include "absl/status/status.h"
#include "trace/draft_file.h"

namespace fleetprof::trace {

enum class Compression : uint8_t { kNone, kGzip, kZstd };

class OutputFile {
 public:
  OutputFile();
  ~OutputFile();

  absl::Status Open(const std::filesystem::path& path, Compression compression);

  std::string& buffer() { return buffer_; }

  // Writes the buffer out if it has grown large. False once anything has failed, which Commit then reports.
  bool Drain() { return buffer_.size() < kDrainBytes ? status_.ok() : Write(/*last=*/false); }

  absl::Status Commit(bool replace);

 private:
  class Compressor;
  static constexpr size_t kDrainBytes = size_t{1} << 20;

  bool Write(bool last);

  std::filesystem::path path_;
  DraftFile draft_;
  std::unique_ptr<Compressor> compressor_;
  std::string buffer_;
  absl::Status status_;
};

// A hidden name beside `path`, for a file that is to take its place.
std::filesystem::path StagingPath(const std::filesystem::path& path);

// Gives a finished file its name. On failure it is removed.
absl::Status MoveIntoPlace(const std::filesystem::path& staged, const std::filesystem::path& path, bool replace);

}  // namespace fleetprof::trace

#endif  // FLEETPROF_TRACE_CONVERT_OUTPUT_FILE_H_
