// fleetprof convert: writes a trace in another format.
#include "trace/convert/convert.h"

#include "absl/strings/str_cat.h"
#include "absl/strings/str_format.h"
#include "cli/analysis/commands.h"
#include "cli/analysis/engine.h"
#include "cli/analysis/loading.h"
#include "client/store/locate.h"
#include "client/store/scratch_folder.h"
#include "nlohmann/json.hpp"

namespace fleetprof::cli {
namespace {

namespace fs = std::filesystem;

// Finds out before the long read whether the result can be kept.
absl::Status PrepareRemote(const fs::path& out, bool replace) {
  const absl::StatusOr<client::RemoteFile> file = client::RemoteFile::Open(out.native());
  if (!file.ok()) return file.status();
  if (file->name.empty()) return absl::InvalidArgumentError(absl::StrCat(out.native(), " is a bucket, not a file"));
  const absl::Status found = file->folder->Stat(file->name).status();
  if (found.ok() && !replace)
    return absl::AlreadyExistsError(absl::StrCat(out.native(), " exists. --force replaces it"));
  // One may be allowed to write what one may not read.
  return absl::IsNotFound(found) || absl::IsPermissionDenied(found) ? absl::OkStatus() : found;
}

absl::Status Prepare(const fs::path& out, bool replace) {
  if (client::IsRemote(out.native())) return PrepareRemote(out, replace);
  std::error_code error;
  const fs::file_status existing = fs::status(out, error);
  if (fs::exists(existing) && !fs::is_regular_file(existing))
    return absl::AlreadyExistsError(absl::StrCat(out.native(), " is not a file"));
  if (fs::exists(existing) && !replace)
    return absl::AlreadyExistsError(absl::StrCat(out.native(), " exists. --force replaces it"));
  if (out.has_parent_path() && (fs::create_directories(out.parent_path(), error), error)) {
    return absl::ErrnoToStatus(error.value(), absl::StrCat("cannot create the folder ", out.parent_path().native()));
  }
  return trace::DraftFile().Open(out);
}

absl::StatusOr<std::vector<std::string>> Write(const trace::NamedRun& run, uint64_t events, const fs::path& out,
                                               trace::Format format, bool replace) {
  if (format != trace::Format::kParquet) {
    const auto progress = [&](uint64_t written) {
      ShowProgress(absl::StrFormat("%3d%% of %s written", 100 * written / events, out.filename().native()));
    };
    return trace::Convert(run.trace, out, {replace, progress});
  }
  const absl::StatusOr<std::unique_ptr<trace::Database>> database = OpenDatabase({&run, 1});
  absl::Status written = database.ok() ? (*database)->WriteParquet(out, replace) : database.status();
  if (!written.ok()) return written;
  return std::vector<std::string>();
}

absl::StatusOr<std::vector<std::string>> WriteRemote(const trace::NamedRun& run, uint64_t events, const fs::path& out,
                                                     trace::Format format, bool replace) {
  const absl::StatusOr<client::RemoteFile> file = client::RemoteFile::Open(out.native());
  if (!file.ok()) return file.status();
  const client::ScratchFolder scratch;
  if (!scratch.status().ok()) return scratch.status();
  const fs::path draft = scratch.path() / file->name;
  absl::StatusOr<std::vector<std::string>> warnings = Write(run, events, draft, format, /*replace=*/false);
  if (!warnings.ok()) return warnings;
  ShowProgress("Uploading " + out.native());
  absl::Status sent = replace ? file->folder->UploadOver(file->name, draft) : file->folder->Upload(file->name, draft);
  if (!sent.ok()) return sent;
  return warnings;
}

int Convert(const Arguments& arguments) {
  const fs::path out = arguments.Get("OUT");
  const absl::StatusOr<trace::FileType> type = trace::FileTypeOf(out);
  if (!type.ok()) return UsageError("convert", type.status().message());
  absl::StatusOr<Loader> loader = Loader::Create(arguments, {.args = true});
  if (!loader.ok()) return UsageError("convert", loader.status().message());
  loader->WarnOfLosses();
  const absl::StatusOr<trace::RunFiles> files = FindRun(arguments.Get("IN"));
  if (!files.ok()) return Fail(files.status());
  if (const absl::Status ready = Prepare(out, arguments.Has("--force")); !ready.ok()) return Fail(ready);

  trace::NamedRun run = {RunName(*files)};
  if (const absl::Status read = loader->Load(*files, run.trace); !read.ok()) return Fail(read);
  std::vector<trace::Process>& processes = run.trace.processes;
  std::ranges::stable_sort(processes, {}, [](const trace::Process& process) { return process.identity.rank; });
  uint64_t events = 0;
  for (const trace::Process& process : processes) events += process.event_count();
  // The new file must tell of what it lacks.
  std::ranges::copy(loader->missing(), std::back_inserter(processes.front().warnings));
  const auto write = client::IsRemote(out.native()) ? WriteRemote : Write;
  const absl::StatusOr<std::vector<std::string>> warnings =
      write(run, events, out, type->format, arguments.Has("--force"));
  if (!warnings.ok()) return Fail(warnings.status());
  for (const std::string& warning : *warnings) Warn(warning);

  if (arguments.Has("--json")) {
    PrintResult({{"path", out.native()}, {"processes", processes.size()}, {"events", events}, {"warnings", *warnings}},
                *loader);
  } else {
    PrintLine(absl::StrCat("Wrote ", FormatCount(events, "event"), " of ",
                           FormatCount(processes.size(), "process", "processes"), " to ", out.native()));
  }
  return loader->exit_status();
}

}  // namespace

Command ConvertCommand() {
  return {.name = "convert",
          .summary = "Write a trace in another format, with a run's ranks on one timeline",
          .details =
              "IN is a trace file, a folder of them, a run, or a logdir, which stands for its newest run.\n"
              "IN and OUT may be in S3, as s3://BUCKET/KEY.\n"
              "OUT's ending picks the format:\n"
              "  .xplane.pb                  XProf, which looks for LOGDIR/plugins/profile/RUN/NAME.xplane.pb\n"
              "  .json .json.gz .json.zst    Chrome's, for Perfetto and for PyTorch's tools\n"
              "  .pftrace                    Perfetto's own\n"
              "  .parquet                    The table of events, for Spark, ClickHouse or DuckDB\n",
          .examples = {"fleetprof convert logs run.pftrace",
                       "fleetprof convert worker0.pt.trace.json logs/plugins/profile/first/worker0.xplane.pb"},
          .options = {{.name = "IN", .help = "The trace", .required = true},
                      {.name = "OUT", .help = "The file to write. Its folders are created", .required = true},
                      {.name = "--force", .help = "Replace OUT if it exists"},
                      RankOption(),
                      JsonOption()},
          .run = Convert};
}

}  // namespace fleetprof::cli
