#include "cli/fleet_table.h"

#include <algorithm>
#include <cstdlib>

#include "absl/strings/str_cat.h"
#include "cli/output.h"
#include "local/values.h"

namespace fleetprof::cli {
namespace {

using client::Result;

std::string Spell(int64_t ns) { return ns == 0 ? "0" : FormatDuration(static_cast<double>(std::abs(ns))); }

uint64_t Bytes(const Result& result) {
  uint64_t bytes = 0;
  for (size_t i = 0; result.record && i < result.record->parts.size(); ++i) bytes += result.record->parts[i].bytes;
  return bytes;
}

std::vector<std::string> Row(const Result& result) {
  const std::optional<trace::CaptureReport>& report = result.report;
  const trace::Identity& identity = report ? report->identity : result.process.status.identity;
  const std::optional<uint64_t> lost = report ? LostEvents(*report) : std::nullopt;
  // The correction undoes the clock's error, so its sign is the opposite.
  const int64_t ahead = result.clock ? -result.clock->offset_ns : 0;
  return {result.process.name,
          identity.rank ? absl::StrCat(*identity.rank) : "-",
          result.process.xprof_server ? "(XProf's server)" : identity.command,
          std::string(result.error.ok() ? trace::OutcomeName(result.record->outcome) : "failed"),
          report ? FormatCount(report->delivered()) : "-",
          lost                          ? FormatCount(*lost)
          : report || result.error.ok() ? "unknown"
                                        : "-",
          report && report->steps.count > 0 ? Spell(report->steps.mean_ns) : "-",
          result.clock ? absl::StrCat(ahead > 0   ? "+"
                                      : ahead < 0 ? "-"
                                                  : "",
                                      Spell(ahead))
                       : "-",
          result.clock ? Spell(result.clock->error_ns) : "-",
          Bytes(result) > 0 ? local::FormatSize(Bytes(result)) : "-"};
}

void PrintFindings(const std::vector<Result>& results) {
  Table findings;
  size_t summaries = 0;
  size_t outliers = 0;
  for (const Result& result : results) {
    if (!result.record || !result.record->summary) continue;
    ++summaries;
    const std::string& finding = result.record->finding;
    if (!finding.empty()) findings.AddRow({result.process.name, finding});
    outliers += finding.empty() || finding == "typical" ? 0 : 1;
  }
  if (summaries == 0) return;
  PrintLine();
  PrintLine(absl::StrCat("Of ", FormatCount(summaries, "summary", "summaries"), ", ",
                         outliers == 0 ? "none stands" : FormatCount(outliers, "stands", "stand"), " out:"));
  Print(findings.Render("  "));
}

}  // namespace

std::optional<uint64_t> LostEvents(const trace::CaptureReport& report) {
  uint64_t lost = 0;
  for (const trace::SourceReport& source : report.sources) {
    if (!source.counts.dropped) return std::nullopt;
    lost += *source.counts.dropped + source.counts.overwritten + source.counts.rejected;
  }
  return lost;
}

void PrintFleetTable(const std::vector<Result>& results, const trace::RunFolder& run) {
  Table table({{"PROCESS"},
               {"RANK", Table::kRight},
               {"COMMAND", Table::kLeft, 28},
               {"OUTCOME"},
               {"EVENTS", Table::kRight},
               {"LOST", Table::kRight},
               {"STEP", Table::kRight},
               {"CLOCK", Table::kRight},
               {"WITHIN", Table::kRight},
               {"SIZE", Table::kRight}});
  size_t traces = 0;
  uint64_t bytes = 0;
  for (const Result& result : results) {
    table.AddRow(Row(result));
    traces += Bytes(result) > 0 ? 1 : 0;
    bytes += Bytes(result);
  }
  Print(table.Render());
  PrintFindings(results);
  if (traces == 0) return;
  PrintLine();
  PrintLine(absl::StrCat("Saved ", FormatCount(traces, "trace"), " (", local::FormatSize(bytes), ") in ",
                         run.path().native()));
}

}  // namespace fleetprof::cli
