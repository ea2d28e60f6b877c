// fleetprof diff: says what changed between two traces.
#include "trace/analysis/diff.h"

#include <cmath>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_format.h"
#include "cli/analysis/commands.h"
#include "cli/analysis/loading.h"
#include "cli/analysis/text.h"
#include "nlohmann/json.hpp"
#include "trace/analysis/results_json.h"
#include "trace/model/wording.h"

namespace fleetprof::cli {
namespace {

using absl::StrCat;
using trace::Change;
using trace::DiffBasis;
using trace::Verdict;

absl::StatusOr<std::optional<DiffBasis>> ReadBasis(const Arguments& arguments) {
  if (!arguments.Has("--per")) return std::nullopt;
  for (const DiffBasis basis : {DiffBasis::kStep, DiffBasis::kCall, DiffBasis::kTrace}) {
    if (arguments.Get("--per") == DiffBasisName(basis)) return basis;
  }
  return absl::InvalidArgumentError(StrCat("--per takes step, call or trace, not '", arguments.Get("--per"), "'"));
}

std::string Relative(const Change& change) {
  return change.before == 0 ? "new" : trace::FormatShare(std::abs(change.effect()) / change.before);
}
std::string PlusMinus(const Change& change) {
  return change.margin ? StrCat(" +/- ", FormatDuration(*change.margin)) : "";
}
std::string Signed(double nanoseconds) { return StrCat(nanoseconds > 0 ? "+" : "", FormatDuration(nanoseconds)); }
std::string Calls(double calls) {
  return calls >= 99.5 ? FormatCount(std::llround(calls)) : absl::StrFormat("%.3g", calls);
}

void PrintHeadline(const trace::Diff& diff) {
  const Change& whole = diff.whole;
  const std::string_view subject = diff.basis == DiffBasis::kStep   ? "A step"
                                   : diff.basis == DiffBasis::kCall ? "The same calls"
                                                                    : "The work";
  const std::string_view takes = diff.basis == DiffBasis::kCall ? " take " : " takes ";
  const std::string direction = StrCat(Relative(whole), whole.effect() > 0 ? " longer" : " less time");
  const std::string claim = whole.verdict == Verdict::kNoise
                                ? StrCat(subject, takes, "as long as before, within the noise")
                            : whole.verdict == Verdict::kUncertain
                                ? StrCat(subject, takes, direction, ", on too few samples to rule out noise")
                                : StrCat(subject, takes, direction);
  PrintParagraph("", StrCat(claim, ": ", FormatDuration(whole.before), " -> ", FormatDuration(whole.after), " (",
                            Signed(whole.effect()), PlusMinus(whole), ")."));
  if (diff.basis == DiffBasis::kStep) {
    PrintLine(StrCat("Compared ", FormatCount(diff.steps_before, "step"), " with ", FormatCount(diff.steps_after),
                     whole.trimmed ? ", leaving out the fastest and the slowest tenth." : "."));
  } else if (diff.basis == DiffBasis::kCall) {
    PrintLine(
        "Times are for as many calls as AFTER has. If both traces hold the same work, --per trace compares totals.");
  }
}

void PrintChanges(const trace::Diff& diff, size_t top) {
  const auto real = static_cast<size_t>(
      std::ranges::count_if(diff.changes, [](const Change& change) { return change.verdict != Verdict::kNoise; }));
  const size_t shown = top == 0 ? real : std::min(real, top);
  if (shown > 0) {
    PrintHeading(diff.basis == DiffBasis::kStep ? "Changes in self time for each step" : "Changes in self time");
    Table table({{"EFFECT", Table::kRight},
                 {"+/-", Table::kRight},
                 {"BEFORE", Table::kRight},
                 {"AFTER", Table::kRight},
                 {"CALLS", Table::kRight},
                 {"VERDICT"},
                 {"KIND"},
                 {"NAME", Table::kLeft, kNameWidth}});
    for (const Change& change : std::span(diff.changes).first(shown)) {
      const std::string before = Calls(change.calls_before), after = Calls(change.calls_after);
      const std::string_view verdict = change.calls_before == 0  ? "new"
                                       : change.calls_after == 0 ? "gone"
                                                                 : VerdictName(change.verdict);
      table.AddRow({Signed(change.effect()), change.margin ? FormatDuration(*change.margin) : "-",
                    FormatDuration(change.before), FormatDuration(change.after),
                    before == after ? before : StrCat(before, " -> ", after), std::string(verdict),
                    std::string(KindName(change.kind)), trace::ShortName(change.name)});
    }
    Print(table.Render("  "));
  }
  if (real > shown) PrintLine(StrCat("  and ", FormatCount(real - shown), " smaller"));
  if (const size_t rest = diff.changes.size() - real; rest > 0)
    PrintHeading(StrCat("Within the noise: ", FormatCount(rest, real > 0 ? "other name" : "name"), "."));
}

int Diff(const Arguments& arguments) {
  const bool as_json = arguments.Has("--json");
  const absl::StatusOr<size_t> top = ReadCount(arguments, "--top", as_json ? 0 : 20);
  const absl::StatusOr<double> limit = ReadPercentage(arguments, "--fail-above", 0);
  const absl::StatusOr<std::optional<DiffBasis>> basis = ReadBasis(arguments);
  absl::StatusOr<Loader> loader = Loader::Create(arguments);
  for (const absl::Status& usage : {top.status(), limit.status(), basis.status(), loader.status()}) {
    if (!usage.ok()) return UsageError("diff", usage.message());
  }
  loader->WarnOfLosses();
  const absl::StatusOr<std::vector<trace::Profile>> before = loader->Profiles(arguments.Get("BEFORE"));
  if (!before.ok()) return Fail(before.status());
  const absl::StatusOr<std::vector<trace::Profile>> after = loader->Profiles(arguments.Get("AFTER"));
  if (!after.ok()) return Fail(after.status());
  absl::StatusOr<trace::Diff> diff = trace::Compare(*before, *after, *basis);
  if (!diff.ok()) return Fail(StrCat("cannot compare them: ", diff.status().message()));

  const bool failed = arguments.Has("--fail-above") && diff->SlowerBy(*limit);
  if (as_json) {
    if (*top != 0 && diff->changes.size() > *top) diff->changes.resize(*top);
    nlohmann::ordered_json result = ToJson(*diff);
    result["failed"] = failed;
    PrintResult(result, *loader);
  } else {
    PrintHeadline(*diff);
    PrintChanges(*diff, *top);
  }
  return failed ? Fail(StrCat("slower by ", Relative(diff->whole), ", and --fail-above allows ",
                              trace::FormatShare(*limit)))
                : loader->exit_status();
}

}  // namespace

Command DiffCommand() {
  return {
      .name = "diff",
      .summary = "Say what changed between two traces or runs, and what is only noise",
      .details = StrCat("BEFORE and AFTER are each a PATH.\n", kPathHelp),
      .examples = {"fleetprof diff baseline candidate", "fleetprof diff main.json.gz branch.json.gz --fail-above 5%"},
      .options = {{.name = "BEFORE", .help = "The trace to compare with", .required = true},
                  {.name = "AFTER", .help = "The trace to judge", .required = true},
                  {.name = "--fail-above",
                   .value = "PERCENT",
                   .help = "Exit with status 1 if it is slower by more than this, and that is not noise"},
                  {.name = "--per",
                   .value = "BASIS",
                   .help = "step, call or trace (default: step if both have steps, else call)"},
                  {.name = "--top",
                   .value = "N",
                   .help = "Changes to list; 0 for all (default: 20, and all with --json)"},
                  RankOption(),
                  JsonOption()},
      .run = Diff};
}

}  // namespace fleetprof::cli
