// fleetprof recover: saves the last seconds of processes that died with their flight recorders on.
#include <filesystem>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "agent/ring/recovery.h"
#include "cli/agent_commands.h"
#include "cli/results.h"
#include "client/store/store.h"
#include "local/registry.h"
#include "local/settings.h"
#include "nlohmann/json.hpp"
#include "trace/report_json.h"

namespace fleetprof::cli {
namespace {

namespace fs = std::filesystem;

void Tell(const agent::Recovered& ring) {
  const trace::CaptureReport& report = ring.report;
  const std::string name = absl::StrCat("pid ", report.identity.pid, " (", report.identity.command, ")");
  PrintLine(absl::StrCat(name, ": ", FormatCount(report.delivered(), "event"), " of its last ",
                         FormatDuration(static_cast<double>(report.stop_unix_ns - report.start_unix_ns))));
  if (!ring.open_ranges.empty()) PrintLine("  Open at its end: " + absl::StrJoin(ring.open_ranges, ", "));
  for (const std::string& warning : report.warnings) Warn(absl::StrCat(name, ": ", warning));
}

int Recover(const Arguments& arguments) {
  const local::Parsed<int64_t> last = local::ParseDuration(arguments.Get("--last", "1m"));
  if (!last || last.value == 0) {
    return UsageError("recover", absl::StrCat("--last ", ShellWord(arguments.Get("--last")), ": ",
                                              last ? "it must be above zero" : last.error));
  }
  const std::vector<std::string> named = arguments.All("FILE");
  const std::vector<fs::path> files =
      named.empty() ? agent::ListDeadRings(local::RuntimeFolder()) : std::vector<fs::path>(named.begin(), named.end());
  if (files.empty()) {
    return Fail(
        absl::StrCat("no process has left a ring in ", local::RuntimeFolder(),
                     ". One does if it ran with --flight-recorder, recorded something, and was killed or crashed."));
  }
  const absl::StatusOr<trace::RunFolder> run = client::CreateRun(arguments.Get("--logdir"));
  if (!run.ok()) return FailOnLogdir(run.status());

  nlohmann::ordered_json entries = nlohmann::ordered_json::array();
  size_t failed = 0;
  for (const fs::path& file : files) {
    const absl::StatusOr<agent::Recovered> ring = agent::RecoverRing(file, last.value, *run);
    nlohmann::ordered_json& entry = entries.emplace_back(
        nlohmann::ordered_json{{"ring", file.native()}, {"error", nullptr}, {"open", nullptr}, {"report", nullptr}});
    if (!ring.ok()) {
      ++failed;
      entry["error"] = ring.status().message();
      Warn(absl::StrCat(file.native(), ": ", ring.status().message()));
      continue;
    }
    entry["open"] = ring->open_ranges;
    entry["report"] = trace::ToJson(ring->report);
    if (!arguments.Has("--json")) Tell(*ring);
    // It holds memory, and would be recovered again each time.
    if (std::error_code ignored; named.empty() && !arguments.Has("--keep")) fs::remove(file, ignored);
  }
  const bool has_run = failed < files.size();
  if (!has_run) run->RemoveIfEmpty();
  if (arguments.Has("--json")) {
    PrintJson({{"run", has_run ? nlohmann::ordered_json(run->path().native()) : nullptr}, {"processes", entries}});
  } else if (has_run) {
    PrintLine("\nSaved in " + run->path().native());
  }
  return ExitStatus(failed, files.size());
}

}  // namespace

Command RecoverCommand() {
  return {.name = "recover",
          .summary = "Save the last seconds of processes that were killed or crashed",
          .details =
              "It reads the rings that flight recorders have left in the runtime folder, and removes each once it is "
              "saved.\n",
          .examples = {"fleetprof recover --logdir logs"},
          .options = {{.name = "FILE", .help = "A ring from elsewhere, which is left in place", .repeated = true},
                      {.name = "--logdir",
                       .value = "DIR",
                       .help = "Where to save the run: a folder, or s3://BUCKET/PREFIX",
                       .required = true},
                      {"--last", "TIME", "Save at most this much of each (default 1m)"},
                      {"--keep", "", "Leave the rings in place"},
                      JsonOption()},
          .run = Recover};
}

}  // namespace fleetprof::cli
