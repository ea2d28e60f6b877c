// fleetprof query: runs SQL over traces.
#include "absl/strings/ascii.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_split.h"
#include "cli/analysis/commands.h"
#include "cli/analysis/engine.h"
#include "cli/analysis/loading.h"
#include "cli/analysis/row_printer.h"

namespace fleetprof::cli {
namespace {

// DuckDB's messages have several lines, and point into the statement.
int FailOnStatement(const absl::Status& status) {
  const std::vector<std::string_view> lines = absl::StrSplit(status.message(), '\n', absl::SkipWhitespace());
  Warn(lines.empty() ? "the statement failed" : lines.front());
  for (size_t i = 1; i < lines.size(); ++i) PrintToStderr(Printable(lines[i]) + "\n");
  return kExitFailed;
}

int Query(const Arguments& arguments) {
  if (arguments.Has("--json") && arguments.Has("--csv")) return UsageError("query", "give --json or --csv, not both");
  const std::string sql = arguments.Get("SQL");
  if (absl::StripAsciiWhitespace(sql).empty()) return UsageError("query", "the statement is empty");
  absl::StatusOr<Loader> loader = Loader::Create(arguments, {.args = true});
  if (!loader.ok()) return UsageError("query", loader.status().message());
  loader->WarnOfLosses();
  const absl::StatusOr<std::vector<trace::RunFiles>> found = FindRuns(arguments.Get("PATH"));
  if (!found.ok()) return Fail(found.status());

  std::vector<trace::NamedRun> runs;
  bool any = false;
  for (const trace::RunFiles& files : *found) {
    const auto known = std::ssize(loader->missing());
    trace::NamedRun& run = runs.emplace_back(RunName(files));
    const absl::Status read = loader->Load(files, run.trace);
    any |= !run.trace.processes.empty();
    if (!read.ok() && !any && runs.size() == found->size()) return Fail(read);
    // A run may well lack a rank that others have.
    if (!read.ok() && !(absl::IsNotFound(read) && arguments.Has("--rank"))) loader->NoteMissing(read.message());
    run.missing.assign(loader->missing().begin() + known, loader->missing().end());
  }
  const absl::StatusOr<std::unique_ptr<trace::Database>> database = OpenDatabase(runs);
  if (!database.ok()) return Fail(database.status());
  RowPrinter printer(arguments.Has("--json")  ? RowPrinter::kJson
                     : arguments.Has("--csv") ? RowPrinter::kCsv
                                              : RowPrinter::kTable);
  const absl::Status ran = (*database)->Query(sql, std::bind_front(&RowPrinter::Begin, &printer),
                                              std::bind_front(&RowPrinter::Add, &printer));
  if (!ran.ok()) return FailOnStatement(ran);
  printer.End(loader->missing());
  return loader->exit_status();
}

}  // namespace

Command QueryCommand() {
  return {.name = "query",
          .summary = "Run SQL over a trace, a run or a whole logdir",
          .details =
              "PATH is a trace file, a folder of them, a run, or a logdir with all of its runs. The SQL is DuckDB's.\n"
              "The tables are events, kernels, counters, steps, flows, tracks, processes and losses. `DESCRIBE events` "
              "lists\n"
              "a table's columns, and docs/sql.md explains them.\n",
          .examples = {"fleetprof query logs \"SELECT name, sum(self_ns) / 1e6 AS ms FROM events GROUP BY name ORDER "
                       "BY ms DESC LIMIT 10\"",
                       "fleetprof query logs \"SELECT run, rank, median(duration_ns) FROM steps GROUP BY ALL\" --csv"},
          .options = {{.name = "PATH", .help = "The traces", .required = true},
                      {.name = "SQL", .help = "One statement", .required = true},
                      {.name = "--csv", .help = "Print the result as CSV"},
                      RankOption(),
                      JsonOption()},
          .run = Query};
}

}  // namespace fleetprof::cli
