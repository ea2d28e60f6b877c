// fleetprof stragglers: names the rank that holds the others back.
#include "trace/analysis/stragglers.h"

#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "cli/analysis/commands.h"
#include "cli/analysis/delay_text.h"
#include "cli/analysis/loading.h"
#include "cli/analysis/text.h"
#include "nlohmann/json.hpp"
#include "trace/analysis/delays_json.h"
#include "trace/analysis/results_json.h"
#include "trace/model/wording.h"

namespace fleetprof::cli {
namespace {

using absl::StrCat;
using trace::FormatShare;
using trace::RankVerdict;
using trace::Stragglers;

constexpr size_t kMaxRows = 16;
constexpr uint64_t kFewRounds = 20;

bool ByCollectives(const Stragglers& result) { return result.method == trace::StragglerMethod::kCollectives; }
std::string_view Round(const Stragglers& result) { return result.rounds_are_steps ? "step" : "round"; }

std::string Who(const RankVerdict& rank) {
  const trace::Identity& identity = rank.identity;
  return identity.rank && !identity.host.empty() ? StrCat(rank.name, " (", identity.host, " pid ", identity.pid, ")")
                                                 : rank.name;
}

void PrintCauses(const Stragglers& result, const RankVerdict& rank) {
  if (rank.causes.empty())
    return PrintLine("  Nothing that was traced explains it. More sources may: try `capture --sources torch,python`.");
  const std::string each = ByCollectives(result) ? StrCat("each ", Round(result)) : "each call";
  PrintLine(StrCat("  Where it differs, in self time for ", each, ":"));
  Table table({{"ITS TIME", Table::kRight},
               {"USUAL", Table::kRight},
               {"OF DELAY", Table::kRight},
               {"KIND"},
               {"NAME", Table::kLeft, kNameWidth + 32}});
  for (const trace::Excess& cause : rank.causes) {
    const std::string name = !cause.kind ? "(outside any traced range)"
                                         : StrCat(trace::ShortName(cause.name),
                                                  cause.kind == trace::Kind::kStep ? " (outside any traced call)" : "");
    table.AddRow({FormatDuration(cause.time), FormatDuration(cause.usual), FormatShare(cause.share),
                  std::string(cause.kind ? KindName(*cause.kind) : "-"), name});
  }
  Print(table.Render("    "));
}

void PrintVerdict(const Stragglers& result, const RankVerdict& rank) {
  if (ByCollectives(result)) {
    PrintParagraph("", StrCat(Who(rank), rank.is_straggler ? " is a straggler" : " may be late",
                              ": the others wait for it for ", FormatShare(rank.delay), " of the time."));
    PrintParagraph(
        "  ", StrCat("It spends ", FormatDuration(rank.time), " of each ", Round(result),
                     " in collectives where they spend ", FormatDuration(rank.usual), ", and is the last to arrive in ",
                     FormatCount(rank.rounds_last), " of ", FormatCount(result.rounds, Round(result)), ".",
                     rank.is_straggler ? "" : " That could be chance. A longer capture would tell."));
  } else {
    PrintParagraph("", StrCat(Who(rank), rank.is_straggler ? " is a straggler" : " may be slow", ": it takes ",
                              FormatShare(rank.delay), " longer than the others over the same calls.",
                              rank.is_straggler ? "" : " But they differ widely among themselves."));
  }
  PrintCauses(result, rank);
  PrintLine();
}

void PrintStragglers(const Stragglers& result, bool after_delays) {
  if (!result.ranks.front().is_straggler) {
    PrintLine(StrCat(after_delays ? "No lasting straggler among " : "No straggler among ",
                     FormatCount(result.ranks.size(), "process", "processes"), ": none is clearly ",
                     FormatShare(result.threshold), " or more behind."));
    PrintLine();
  }
  const auto shown = std::span(result.ranks).first(std::min(result.ranks.size(), kMaxRows));
  for (const RankVerdict& rank : shown) {
    // With enough rounds to judge by, a suspect is noise, and the table says enough of it.
    const bool is_doubtful = !after_delays && (!ByCollectives(result) || result.rounds < kFewRounds);
    if (rank.is_straggler || (rank.is_suspect && is_doubtful)) PrintVerdict(result, rank);
  }
  Table table =
      ByCollectives(result)
          ? Table({{"PROCESS"},
                   {"OTHERS WAIT", Table::kRight},
                   {"IN COLLECTIVES", Table::kRight},
                   {"LAST TO ARRIVE", Table::kRight}})
          : Table({{"PROCESS"}, {"SLOWER BY", Table::kRight}, {"ITS TIME", Table::kRight}, {"USUAL", Table::kRight}});
  for (const RankVerdict& rank : shown) {
    table.AddRow({Who(rank), FormatShare(rank.delay), FormatDuration(rank.time),
                  ByCollectives(result) ? FormatCount(rank.rounds_last) : FormatDuration(rank.usual)});
  }
  PrintLine(ByCollectives(result)
                ? StrCat("Matched ", FormatCount(result.collectives, "collective"), " over ",
                         FormatCount(result.rounds, Round(result)), " of ", FormatDuration(result.round_time))
                : "No collectives could be timed, so like calls were compared");
  Print(table.Render("  "));
  if (result.ranks.size() > shown.size()) {
    const auto rest = std::span(result.ranks).subspan(shown.size());
    const auto late = std::ranges::count_if(rest, &RankVerdict::is_straggler);
    PrintLine(StrCat("  and ", FormatCount(rest.size()), " more",
                     late > 0 ? StrCat(", with ", FormatCount(late, "straggler")) : "", ", which --json lists"));
  }
  if (!result.left_out.empty())
    PrintParagraph("",
                   StrCat("Left out, as they have nothing to compare: ", absl::StrJoin(result.left_out, ", "), "."));
}

int FindStragglers(const Arguments& arguments) {
  const absl::StatusOr<double> threshold = ReadPercentage(arguments, "--threshold", 0);
  if (!threshold.ok()) return UsageError("stragglers", threshold.status().message());
  absl::StatusOr<Loader> loader = Loader::Create(arguments, {.shapes = true});
  if (!loader.ok()) return UsageError("stragglers", loader.status().message());
  loader->WarnOfLosses();
  std::vector<trace::Stalls> stalls;
  const absl::StatusOr<std::vector<trace::Profile>> profiles =
      loader->Profiles(arguments.Get("PATH"), [&](const trace::Symbols& symbols, const trace::Process& process) {
        stalls.push_back(trace::FindStalls(symbols, process));
      });
  if (!profiles.ok()) return Fail(profiles.status());
  const std::vector<trace::Delay> delays = trace::ExplainDelays(stalls);
  const absl::StatusOr<Stragglers> result =
      trace::FindStragglers(*profiles, arguments.Has("--threshold") ? std::optional(*threshold) : std::nullopt);
  if (!result.ok() && delays.empty())
    return Fail(StrCat("cannot look for stragglers in ", arguments.Get("PATH"), ": ", result.status().message()));
  const Stragglers lasting = result.value_or(Stragglers{.method = trace::StragglerMethod::kReplicas});
  for (const std::string& warning : lasting.warnings) Warn(warning);
  if (arguments.Has("--json")) {
    nlohmann::ordered_json fields = ToJson(lasting);
    fields["delays"] = ToJson(delays, stalls);
    PrintResult(fields, *loader);
  } else {
    PrintDelays(delays);
    if (result.ok()) PrintStragglers(lasting, !delays.empty());
  }
  return loader->exit_status();
}

}  // namespace

Command StragglersCommand() {
  return {.name = "stragglers",
          .summary = "Name the rank that holds the others back, and where it differs",
          .details =
              "PATH is a folder with a trace of each rank, a run, or a logdir, which stands for its newest run.\n"
              "For a job with several process groups, choose the ranks of one with --rank.\n",
          .examples = {"fleetprof stragglers logs"},
          .options = {{.name = "PATH", .help = "The run", .required = true},
                      {.name = "--threshold",
                       .value = "PERCENT",
                       .help = "The least delay to report (default: 10% with collectives, 25% among replicas)"},
                      RankOption(),
                      JsonOption()},
          .run = FindStragglers};
}

}  // namespace fleetprof::cli
