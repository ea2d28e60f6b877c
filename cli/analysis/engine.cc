#include "cli/analysis/engine.h"

#include "absl/strings/str_format.h"
#include "cli/installation.h"
#include "cli/output.h"

namespace fleetprof::cli {

absl::StatusOr<std::unique_ptr<trace::Database>> OpenDatabase(std::span<const trace::NamedRun> runs) {
  return trace::Database::Open(runs, {.library = InstallationFolder() / "lib/fleetprof/sql/libduckdb.so",
                                      .file_access = true,
                                      .progress = [](double share) {
                                        ShowProgress(absl::StrFormat("%3.0f%% of the events scanned", 100 * share));
                                      }});
}

std::string RunName(const trace::RunFiles& run) {
  std::error_code error;
  std::filesystem::path path = std::filesystem::absolute(run.path, error).lexically_normal();
  if (!path.has_filename() || path.parent_path().parent_path().native().ends_with("/plugins/profile"))
    path = path.parent_path();
  return path.filename();
}

}  // namespace fleetprof::cli
