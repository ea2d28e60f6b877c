#include "trace/convert/convert.h"

#include <array>

#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"
#include "trace/convert/writers.h"

namespace fleetprof::trace {

absl::StatusOr<FileType> FileTypeOf(const std::filesystem::path& path) {
  static constexpr auto kEndings = std::to_array<std::pair<std::string_view, FileType>>({
      {".xplane.pb", {Format::kXPlane}},
      {".json", {Format::kChrome}},
      {".json.gz", {Format::kChrome, Compression::kGzip}},
      {".json.zst", {Format::kChrome, Compression::kZstd}},
      {".pftrace", {Format::kPerfetto}},
      {".parquet", {Format::kParquet}},
  });
  std::string endings;
  for (const auto& [ending, type] : kEndings) {
    if (absl::EndsWithIgnoreCase(path.native(), ending)) return type;
    absl::StrAppend(&endings, endings.empty() ? "" : ", ", ending);
  }
  return absl::InvalidArgumentError(
      absl::StrCat("cannot tell a format from the name '", path.native(), "'. It must end in one of ", endings));
}

absl::StatusOr<std::vector<std::string>> Convert(const Trace& trace, const std::filesystem::path& path,
                                                 const ConvertOptions& options) {
  const absl::StatusOr<FileType> type = FileTypeOf(path);
  if (!type.ok()) return type.status();
  if (type->format == Format::kParquet)
    return absl::InvalidArgumentError("Parquet is written by Database::WriteParquet");
  const absl::StatusOr<Timeline> timeline = Timeline::Of(trace.processes);
  if (!timeline.ok()) return timeline.status();
  OutputFile file;
  absl::Status status = file.Open(path, type->compression);
  Export task = {trace, *timeline, file, options.progress};
  const auto write = type->format == Format::kXPlane   ? WriteXPlane
                     : type->format == Format::kChrome ? WriteChrome
                                                       : WritePerfetto;
  if (status.ok()) status = write(task);
  if (status.ok()) status = file.Commit(options.replace);
  if (!status.ok()) return status;
  return std::move(task.warnings);
}

}  // namespace fleetprof::trace
