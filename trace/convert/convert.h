// Writes a trace in another format. Its processes are merged onto one timeline.
//
//   absl::StatusOr<std::vector<std::string>> warnings = Convert(trace, "run.pftrace", {});
//
// Read the trace with its arguments. trace/sql writes Parquet.
#ifndef FLEETPROF_TRACE_CONVERT_CONVERT_H_
#define FLEETPROF_TRACE_CONVERT_CONVERT_H_

#include <filesystem>
#include <functional>
#include <optional>
#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "trace/convert/output_file.h"
#include "trace/model/trace.h"

namespace fleetprof::trace {

enum class Format : uint8_t { kXPlane, kChrome, kPerfetto, kParquet };

struct FileType {
  Format format;
  Compression compression = Compression::kNone;
};

// By the name's ending. The error lists the endings.
absl::StatusOr<FileType> FileTypeOf(const std::filesystem::path& path);

struct ConvertOptions {
  bool replace = false;
  std::function<void(uint64_t events_written)> progress;
};

// The file appears whole or not at all. Returns a sentence for whatever the format could not hold.
absl::StatusOr<std::vector<std::string>> Convert(const Trace& trace, const std::filesystem::path& path,
                                                 const ConvertOptions& options);

}  // namespace fleetprof::trace

#endif  // FLEETPROF_TRACE_CONVERT_CONVERT_H_
