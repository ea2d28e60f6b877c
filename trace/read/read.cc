#include "trace/read/read.h"

#include <array>
#include <new>

#include "absl/strings/str_cat.h"
#include "trace/read/chrome_reader.h"
#include "trace/read/input.h"
#include "trace/read/xplane_reader.h"
#include "trace/utf8.h"

namespace fleetprof::trace {
namespace {

// Files that people have beside their traces, or have them in.
absl::Status RefuseKnownFormats(std::string_view head) {
  static constexpr auto kFormats = std::to_array<std::pair<std::string_view, std::string_view>>({
      {"PK\x03\x04", "a zip archive. Unpack it first"},
      {"\xFD"
       "7zXZ",
       "compressed with xz. Unpack it first"},
      {"BZh", "compressed with bzip2. Unpack it first"},
      {"PAR1", "Parquet, which fleetprof writes but does not read"},
      {"SQLite format", "an SQLite database, not XPlane or Chrome JSON"},
      {"version https://git-lfs", "a Git LFS pointer. Run `git lfs pull`"},
  });
  for (const auto& [magic, what] : kFormats) {
    if (head.starts_with(magic)) return absl::DataLossError(absl::StrCat("it is ", what));
  }
  if (head.size() > 262 && head.substr(257, 5) == "ustar")
    return absl::DataLossError("it is a tar archive. Unpack it first");
  return head.empty() ? absl::DataLossError("it is empty") : absl::OkStatus();
}

absl::Status ReadPart(Input& input, std::string_view file, const ReadOptions& options, Symbols& symbols,
                      std::optional<XPlaneReader>& xplane, std::vector<Process>& processes) {
  input.Fill(512);
  if (absl::Status known = RefuseKnownFormats(input.window()); !known.ok()) return known;
  if (xplane || !LooksLikeJson(input.window())) {
    if (!xplane) xplane.emplace(options, symbols);
    return xplane->ReadPart(input, file);
  }
  absl::StatusOr<std::vector<Process>> read = ReadChrome(input, file, options, symbols);
  if (!read.ok()) return read.status();
  std::ranges::move(*read, std::back_inserter(processes));
  return absl::OkStatus();
}

absl::Status InFile(const std::filesystem::path& file, const absl::Status& cause, bool decoded = false) {
  const bool has_offset = cause.message().starts_with("at byte");
  return {cause.code(), absl::StrCat("cannot read ", file.native(), decoded && has_offset ? " (once unpacked)" : "",
                                     ": ", cause.message())};
}

}  // namespace

absl::Status ReadTrace(const TraceFiles& files, const ReadOptions& options, Trace& trace) try {
  std::optional<XPlaneReader> xplane;
  std::vector<Process> processes;
  for (const std::filesystem::path& file : files.parts) {
    const absl::StatusOr<std::unique_ptr<Input>> opened = Input::Open(file);
    if (!opened.ok()) return InFile(file, opened.status());
    Input& input = **opened;
    const absl::Status read = ReadPart(input, file.filename().native(), options, trace.symbols, xplane, processes);
    if (const absl::Status& fault = input.status(); !fault.ok()) {
      const uint64_t offset = input.offset() + input.window().size();
      return InFile(file, absl::DataLossError(absl::StrCat("at byte ", offset, ": ", fault.message())),
                    input.decoded());
    }
    if (!read.ok()) return InFile(file, read, input.decoded());
  }
  if (xplane) {
    absl::StatusOr<Process> process = std::move(*xplane).Finish();
    if (!process.ok()) return InFile(files.parts.front(), process.status());
    processes.push_back(*std::move(process));
  }
  for (Process& process : processes) {
    process.file = ToUtf8(files.parts.front().native());
    trace.processes.push_back(std::move(process));
  }
  return absl::OkStatus();
} catch (const std::bad_alloc&) {
  return InFile(files.parts.front(), absl::ResourceExhaustedError("there is not enough memory"));
}

}  // namespace fleetprof::trace
