// fleetprof recover: saves the last seconds of processes that died with a flight recorder or --output on.
#include <filesystem>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "agent/ring/recovery.h"
#include "cli/agent_commands.h"
#include "cli/results.h"
#include "client/store/store.h"
#include "local/registry.h"
#include "local/values.h"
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

// Makes one run for all the rings, and only if one needs it. A spool goes to the run that it was meant for, if that is
// in this logdir.
class Destination {
 public:
  explicit Destination(std::string logdir) : logdir_(std::move(logdir)) {}

  bool IsHomeOf(const agent::RingOrigin& origin) const {
    std::error_code error;
    return origin.is_spool() && (origin.logdir == logdir_ || fs::equivalent(origin.logdir, logdir_, error));
  }

  absl::StatusOr<trace::RunFolder> For(const agent::RingOrigin& origin) {
    if (IsHomeOf(origin)) return trace::RunFolder::Join(logdir_, origin.run);
    if (!own_.ok()) own_ = client::CreateRun(logdir_);
    return own_;
  }

  void RemoveIfEmpty() const {
    if (own_.ok()) own_->RemoveIfEmpty();
  }

 private:
  const std::string logdir_;
  absl::StatusOr<trace::RunFolder> own_;
};

int Recover(const Arguments& arguments) {
  const local::Parsed<int64_t> last = local::ParseDuration(arguments.Get("--last", "720h"));
  if (!last || last.value == 0) {
    return UsageError("recover", absl::StrCat("--last ", ShellWord(arguments.Get("--last")), ": ",
                                              last ? "it must be above zero" : last.error));
  }
  std::vector<agent::DeadRing> files;
  for (const std::string& file : arguments.All("FILE")) files.push_back({file});
  const bool is_named = !files.empty();
  if (!is_named) files = agent::ListDeadRings(local::RuntimeFolder());

  Destination destination(arguments.Get("--logdir"));
  nlohmann::ordered_json entries = nlohmann::ordered_json::array();
  std::vector<std::string> runs;
  size_t failed = 0;
  for (const agent::DeadRing& file : files) {
    const std::shared_ptr<void> claim = is_named ? nullptr : agent::ClaimRing(file.path);
    if (!claim && !is_named) continue;
    const absl::StatusOr<trace::RunFolder> run = destination.For(file.origin);
    if (!run.ok()) return FailOnLogdir(run.status());
    const absl::StatusOr<agent::Recovered> ring = agent::RecoverRing(file.path, last.value, *run);
    nlohmann::ordered_json& entry = entries.emplace_back(nlohmann::ordered_json{
        {"ring", file.path.native()}, {"run", nullptr}, {"error", nullptr}, {"open", nullptr}, {"report", nullptr}});
    if (!ring.ok()) {
      ++failed;
      entry["error"] = ring.status().message();
      Warn(absl::StrCat(file.path.native(), ": ", ring.status().message()));
      continue;
    }
    entry["run"] = run->path().native();
    entry["open"] = ring->open_ranges;
    entry["report"] = trace::ToJson(ring->report);
    std::erase(runs, run->path().native());
    runs.push_back(run->path());
    if (!arguments.Has("--json")) Tell(*ring);
    if (destination.IsHomeOf(file.origin)) agent::RemoveMarker(file.origin, *run);
    // It holds memory, and would be recovered again each time.
    if (std::error_code ignored; !is_named && !arguments.Has("--keep")) fs::remove(file.path, ignored);
  }
  if (entries.empty()) {
    return Fail(absl::StrCat("no process has left a ring in ", local::RuntimeFolder(),
                             ". One does if it ran with --flight-recorder or --output, recorded something, and was "
                             "killed or crashed."));
  }
  if (failed > 0) destination.RemoveIfEmpty();
  if (arguments.Has("--json")) {
    PrintJson({{"run", !runs.empty() ? nlohmann::ordered_json(runs.back()) : nullptr}, {"processes", entries}});
  } else if (!runs.empty()) {
    PrintLine("");
    PrintLine("Saved in " + absl::StrJoin(runs, " and "));
  }
  return ExitStatus(failed, entries.size());
}

}  // namespace

Command RecoverCommand() {
  return {.name = "recover",
          .summary = "Save the last seconds of processes that were killed or crashed",
          .details =
              "It reads what --flight-recorder and --output have left in the runtime folder, and removes each file "
              "once it is saved.\n",
          .examples = {"fleetprof recover --logdir logs"},
          .options = {{.name = "FILE", .help = "A ring from elsewhere, which is left in place", .repeated = true},
                      {.name = "--logdir",
                       .value = "DIR",
                       .help = "Where to save the run: a folder, or s3://BUCKET/PREFIX",
                       .required = true},
                      {"--last", "TIME", "Save at most this much of each (default: all that it has)"},
                      {"--keep", "", "Leave the rings in place"},
                      JsonOption()},
          .run = Recover};
}

}  // namespace fleetprof::cli
