// fleetprof summary: says where the time went.
#include "trace/analysis/summary.h"

#include "cli/analysis/commands.h"
#include "cli/analysis/delay_text.h"
#include "cli/analysis/loading.h"
#include "cli/analysis/summary_text.h"
#include "nlohmann/json.hpp"
#include "trace/analysis/delays_json.h"
#include "trace/analysis/results_json.h"

namespace fleetprof::cli {
namespace {

int Summary(const Arguments& arguments) {
  const bool as_json = arguments.Has("--json");
  const absl::StatusOr<size_t> top = ReadCount(arguments, "--top", as_json ? 0 : 10);
  if (!top.ok()) return UsageError("summary", top.status().message());
  absl::StatusOr<Loader> loader = Loader::Create(arguments);
  if (!loader.ok()) return UsageError("summary", loader.status().message());
  const absl::StatusOr<trace::RunFiles> run = FindRun(arguments.Get("PATH"));
  if (!run.ok()) return Fail(run.status());

  std::vector<trace::Summary> summaries;
  std::vector<trace::Stalls> stalls;
  const absl::Status read =
      loader->ForEachProcess(*run, [&](const trace::Symbols& symbols, const trace::Process& process) {
        summaries.push_back(trace::Summarize(symbols, process, *top));
        stalls.push_back(trace::FindStalls(symbols, process));
      });
  if (!read.ok()) return Fail(read);
  std::ranges::stable_sort(summaries, {}, [](const trace::Summary& summary) { return summary.identity.rank; });

  TellApart(summaries);
  const std::vector<trace::Delay> delays = trace::ExplainDelays(stalls);
  if (!as_json) PrintDelays(delays);
  std::vector<trace::Peer> peers;
  peers.reserve(summaries.size());
  for (const trace::Summary& summary : summaries)
    peers.push_back({summary.name, summary.identity.rank.has_value(), &summary.whereabouts});
  const std::optional<trace::PeerFinding> hang = trace::FindStuckPeers(peers);

  if (as_json) {
    nlohmann::ordered_json result = {
        {"path", run->path.native()}, {"delays", ToJson(delays, stalls)}, {"hang", nullptr}};
    if (hang) {
      result["hang"] = {
          {"text", hang->finding.text}, {"evidence", hang->finding.evidence}, {"process", summaries[hang->peer].name}};
    }
    for (const trace::Summary& summary : summaries) result["processes"].push_back(ToJson(summary));
    PrintResult(result, *loader);
  } else if (summaries.size() == 1) {
    PrintSummary(summaries.front());
  } else {
    PrintSummaries(summaries, hang);
  }
  return loader->exit_status();
}

}  // namespace

Command SummaryCommand() {
  return {.name = "summary",
          .summary = "Say where a trace's time went, and what stands out",
          .details = std::string(kPathHelp),
          .examples = {"fleetprof summary logs", "fleetprof summary worker0.pt.trace.json.gz --top 25"},
          .options = {{.name = "PATH", .help = "The trace", .required = true},
                      {.name = "--top",
                       .value = "N",
                       .help = "Rows in each table; 0 for all (default: 10, and all with --json)"},
                      RankOption(),
                      JsonOption()},
          .run = Summary};
}

}  // namespace fleetprof::cli
