#include "hub/api/overview.h"

#include <algorithm>
#include <map>

#include "absl/strings/str_cat.h"
#include "hub/runs/explain.h"
#include "trace/analysis/delays_json.h"
#include "trace/analysis/results_json.h"
#include "trace/analysis/thread_states.h"
#include "trace/model/wording.h"

namespace fleetprof::hub {
namespace {

using absl::StrCat;
using trace::FormatDuration;
using trace::FormatShare;
using trace::lod::Brief;
using trace::lod::StepTime;

constexpr size_t kMostStragglersNamed = 5;
constexpr size_t kMostHeatColumns = 240;
constexpr size_t kMostHeatCells = 30'000;

// The analyses count from a process's first event.
int64_t RunTime(const RunProcess& process, int64_t time) { return time + process.record().work_begin + process.shift; }

Json DescribeFinding(const OpenRun& run, size_t place, const trace::Finding& finding, size_t others) {
  Json where = Json::Object({{"process", place}});
  if (finding.where) {
    where.Add("start_ns", RunTime(run.processes[place], finding.where->start))
        .Add("duration_ns", finding.where->duration);
  } else if (!finding.subject.empty()) {
    where.Add("name", finding.subject);
  }
  return Json::Object({{"id", finding.id},
                       {"text", finding.text},
                       {"evidence", finding.evidence},
                       {"other_processes", others},
                       {"where", where}});
}

trace::Finding Accuse(const trace::Stragglers& all, const trace::RankVerdict& rank) {
  const bool waited_for = all.method == trace::StragglerMethod::kCollectives;
  const std::string_view round = all.rounds_are_steps ? "step" : "round";
  trace::Finding finding = {.id = "straggler"};
  finding.text = waited_for ? StrCat(rank.name, " is a straggler: the others wait for it for ", FormatShare(rank.delay),
                                     " of the time.")
                            : StrCat(rank.name, " is a straggler: it takes ", FormatShare(rank.delay),
                                     " longer than the others over the same calls.");
  if (rank.causes.empty()) {
    finding.evidence = "Nothing that was traced explains it. More sources may.";
  } else {
    const trace::Excess& cause = rank.causes.front();
    finding.subject = cause.name;
    const bool is_call = cause.kind && cause.kind != trace::Kind::kStep;
    finding.evidence = StrCat(is_call ? trace::ShortName(cause.name) : "Work outside any traced call", " takes it ",
                              FormatDuration(cause.time), " in each ", waited_for ? round : "call", ", against ",
                              FormatDuration(cause.usual), " for the others.");
  }
  if (waited_for) {
    absl::StrAppend(&finding.evidence, " It is the last to arrive in ", trace::FormatCount(rank.rounds_last), " of ",
                    trace::FormatCount(all.rounds, round), ".");
  }
  return finding;
}

Json DescribeDelay(const OpenRun& run, std::span<const trace::Stalls> stalls, const trace::Delay& delay) {
  const trace::TimeRange where = {delay.start_unix_ns - stalls[delay.process].begin, delay.duration};
  return DescribeFinding(run, delay.process, {"delay", delay.text, delay.evidence, where}, 0);
}

void AddStuckPeers(const OpenRun& run, const std::vector<Brief>& briefs, Json& findings) {
  std::vector<trace::Peer> peers;
  for (size_t place = 0; place < briefs.size(); ++place) {
    const RunProcess& process = run.processes[place];
    peers.push_back({process.name, process.record().rank != trace::lod::kNoNumber, &briefs[place].whereabouts});
  }
  if (const auto stuck = trace::FindStuckPeers(peers))
    findings.Add(DescribeFinding(run, stuck->peer, stuck->finding, 0));
}

// Of each kind of finding, the weightiest that any process has.
void AddCommonFindings(const OpenRun& run, const std::vector<Brief>& briefs, Json& findings) {
  struct Kind {
    const trace::Finding* finding = nullptr;
    size_t place = 0;
    size_t processes = 0;
  };
  std::map<std::pair<std::string_view, int>, Kind> kinds;
  for (size_t place = 0; place < briefs.size(); ++place) {
    std::map<std::string_view, int> repeats;
    for (const trace::Finding& finding : briefs[place].findings) {
      Kind& kind = kinds[{finding.id, repeats[finding.id]++}];
      ++kind.processes;
      if (kind.finding == nullptr || finding.weight > kind.finding->weight) kind = {&finding, place, kind.processes};
    }
  }
  std::multimap<double, Kind, std::greater<>> by_weight;
  for (const auto& [id, kind] : kinds) by_weight.emplace(kind.finding->weight, kind);
  for (const auto& [weight, kind] : by_weight)
    findings.Add(DescribeFinding(run, kind.place, *kind.finding, kind.processes - 1));
}

// Ranks that have a step's number in common are taken to count alike. Then this gives the first number and the last.
std::optional<std::pair<int64_t, int64_t>> SharedNumbers(const std::vector<Brief>& briefs) {
  int64_t first = INT64_MAX, last = INT64_MIN, shared_first = INT64_MIN, shared_last = INT64_MAX;
  size_t most_steps = 0;
  for (const Brief& brief : briefs) {
    if (brief.steps.empty()) continue;
    const auto out_of_order = [](const StepTime& a, const StepTime& b) { return a.number >= b.number; };
    if (brief.steps[0].number < 0 || std::ranges::adjacent_find(brief.steps, out_of_order) != brief.steps.end())
      return {};
    first = std::min(first, *brief.steps.front().number);
    last = std::max(last, *brief.steps.back().number);
    shared_first = std::max(shared_first, *brief.steps.front().number);
    shared_last = std::min(shared_last, *brief.steps.back().number);
    most_steps = std::max(most_steps, brief.steps.size());
  }
  if (most_steps == 0 || shared_first > shared_last || static_cast<size_t>(last - first) >= 2 * most_steps) return {};
  return std::pair(first, last);
}

// Where there are more steps than columns, a cell has the one that worked longest.
Json MakeHeatMap(const OpenRun& run, const std::vector<Brief>& briefs) {
  const std::optional<std::pair<int64_t, int64_t>> numbers = SharedNumbers(briefs);
  size_t steps = numbers ? static_cast<size_t>(numbers->second - numbers->first) + 1 : 0;
  for (const Brief& brief : briefs) steps = std::max(steps, brief.steps.size());
  if (steps == 0) return nullptr;
  const size_t most_columns = std::clamp<size_t>(kMostHeatCells / briefs.size(), 1, kMostHeatColumns);
  const size_t steps_in_column = (steps + most_columns - 1) / most_columns;
  const size_t columns = (steps + steps_in_column - 1) / steps_in_column;
  Json rows = Json::Array();
  for (size_t place = 0; place < briefs.size(); ++place) {
    if (briefs[place].steps.empty()) continue;
    std::vector<const StepTime*> cells(columns);
    size_t ordinal = 0;
    for (const StepTime& step : briefs[place].steps) {
      const StepTime*& cell =
          cells[(numbers ? static_cast<size_t>(*step.number - numbers->first) : ordinal++) / steps_in_column];
      if (cell == nullptr || step.duration - step.in_collectives > cell->duration - cell->in_collectives) cell = &step;
    }
    const auto describe = [&](const StepTime* step) {
      if (step == nullptr) return Json();
      return Json::Array(
          {RunTime(run.processes[place], step->start), step->duration, step->in_collectives, step->number});
    };
    rows.Add(Json::Object({{"process", place}, {"cells", Json::List(cells, describe)}}));
  }
  return Json::Object({{"first_number", numbers ? Json(numbers->first) : Json()},
                       {"steps", steps},
                       {"steps_in_column", steps_in_column},
                       {"rows", rows}});
}

}  // namespace

absl::StatusOr<std::vector<trace::Profile>> ProfilesOf(const OpenRun& run, bool by_shape) {
  auto profiles = run.Gather([&](const trace::lod::Digest& digest) { return digest.Profiles(by_shape); });
  for (size_t place = 0; profiles.ok() && place < profiles->size(); ++place) {
    (*profiles)[place].name = run.processes[place].name;
    (*profiles)[place].file = run.processes[place].trace->stored.parts[0];
  }
  return profiles;
}

absl::StatusOr<Json> MakeOverview(const OpenRun& run) {
  const absl::StatusOr<std::vector<Brief>> briefs = run.Gather(&trace::lod::Digest::Briefs);
  if (!briefs.ok()) return briefs.status();
  const absl::StatusOr<std::vector<trace::Profile>> profiles = ProfilesOf(run, /*by_shape=*/true);
  if (!profiles.ok()) return profiles.status();
  const absl::StatusOr<trace::Stragglers> stragglers = trace::FindStragglers(*profiles);
  const absl::StatusOr<std::vector<trace::Stalls>> stalls = StallsOf(run);
  if (!stalls.ok()) return stalls.status();
  const std::vector<trace::Delay> delays = trace::ExplainDelays(*stalls);
  Json findings = Json::List(delays, [&](const trace::Delay& delay) { return DescribeDelay(run, *stalls, delay); });
  AddStuckPeers(run, *briefs, findings);
  for (size_t i = 0; stragglers.ok() && i < std::min(stragglers->ranks.size(), kMostStragglersNamed); ++i) {
    const trace::RankVerdict& rank = stragglers->ranks[i];
    const auto place =
        static_cast<size_t>(std::ranges::find(*profiles, rank.name, &trace::Profile::name) - profiles->begin());
    if (rank.is_straggler) findings.Add(DescribeFinding(run, place, Accuse(*stragglers, rank), 0));
  }
  AddCommonFindings(run, *briefs, findings);
  return Json::Object(
      {{"findings", findings},
       {"delays", Json::Raw(ToJsonText(delays, *stalls))},
       {"stragglers", stragglers.ok() ? Json::Raw(ToJsonText(*stragglers)) : Json()},
       {"stragglers_error", stragglers.ok() ? Json() : Json(stragglers.status().message())},
       {"heat_map", MakeHeatMap(run, *briefs)},
       {"summaries", Json::List(*briefs, [](const Brief& brief) { return Json::Raw(brief.summary_json); })}});
}

}  // namespace fleetprof::hub
