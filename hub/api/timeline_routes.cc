// What the timeline asks: tracks, pictures, single slices, matches of a search, and totals of a range.
#include <algorithm>
#include <map>
#include <ranges>

#include "absl/strings/numbers.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_format.h"
#include "absl/strings/str_split.h"
#include "hub/api/run_routes.h"
#include "hub/api/slices.h"
#include "hub/http/csv.h"
#include "trace/index/queries.h"

namespace fleetprof::hub {
namespace {

namespace lod = trace::lod;

// Of the run's times. It leaves room for a shift, and for the difference of two.
constexpr int64_t kFarthest = 4'000'000'000'000'000'000;
constexpr size_t kMostRowsDrawn = 512;
constexpr size_t kMostTotalsShown = 1000;

int64_t ReadTime(Call& call, std::string_view name, std::optional<int64_t> fallback = {}) {
  return call.Number(name, -kFarthest / 4, kFarthest, fallback);
}

size_t ReadPlace(Call& call, std::string_view name, size_t count) {
  return static_cast<size_t>(call.Number(name, 0, static_cast<int64_t>(count) - 1));
}

std::span<const lod::TrackRecord> TracksOf(const RunProcess& process) {
  return process.index().tracks(process.record());
}

// "1.2,3" gives {{1, 2}, {3}}.
std::optional<std::vector<std::vector<uint32_t>>> ParseDotted(std::string_view text) {
  std::vector<std::vector<uint32_t>> items;
  for (const std::string_view item : absl::StrSplit(text, ',', absl::SkipEmpty())) {
    items.emplace_back();
    for (const std::string_view number : absl::StrSplit(item, '.')) {
      if (!absl::SimpleAtoi(number, &items.back().emplace_back())) return std::nullopt;
    }
  }
  return items;
}

Answer ListTracks(Call& call, const OpenRun& run) {
  const auto items = ParseDotted(call.request.Parameter("process"));
  const auto exists = [&](const std::vector<uint32_t>& item) {
    return item.size() == 1 && item[0] < run.processes.size();
  };
  if (!items || items->empty() || !std::ranges::all_of(*items, exists))
    return absl::InvalidArgumentError("'process' must list processes that the run has");
  Json tracks = Json::Array();
  for (const std::vector<uint32_t>& item : *items) {
    const RunProcess& process = run.processes[item[0]];
    for (const lod::TrackRecord& track : TracksOf(process))
      tracks.Add(DescribeTrack(process.index(), track).Add("process", item[0]));
  }
  return Reply(Json::Object({{"tracks", tracks}}));
}

Answer Draw(Call& call, const OpenRun& run) {
  const int64_t from = ReadTime(call, "from");
  const int64_t to = call.Number("to", from + 1, kFarthest + 1);
  const int64_t pixels = call.Number("pixels", 1, 8192);
  if (!call.status.ok()) return call.status;
  absl::Status bad_rows = absl::InvalidArgumentError(absl::StrCat(
      "'rows' must list PROCESS.TRACK.FIRST_DEPTH.DEPTHS of at most ", kMostRowsDrawn, " rows that the run has"));
  const auto items = ParseDotted(call.request.Parameter("rows"));
  if (!items) return bad_rows;
  std::vector<RowSpan> spans;
  size_t rows = 0;
  for (const std::vector<uint32_t>& item : *items) {
    if (item.size() != 4 || item[0] >= run.processes.size()) return bad_rows;
    const RowSpan& span = spans.emplace_back(item[0], item[1], item[2], item[3]);
    const std::span<const lod::TrackRecord> tracks = TracksOf(run.processes[span.process]);
    rows += span.depths;
    if (rows > kMostRowsDrawn || span.track >= tracks.size() ||
        span.first_depth + span.depths > std::max(1U, tracks[span.track].row_count)) {
      return bad_rows;
    }
  }
  return Response{.body = DrawRows(run, spans, {from, to, pixels, call.request.Parameter("search")})};
}

struct Found {
  size_t process;
  lod::Placed at;
};

Json DescribeFound(const OpenRun& run, const std::optional<Found>& found) {
  return found ? DescribeSlice(run, found->process, found->at) : Json();
}

std::optional<lod::Placed> FindInProcess(Call& call, const RunProcess& process) {
  const lod::Index& index = process.index();
  if (call.Has("id")) {
    const std::optional<lod::Placed> at = index.Find(static_cast<uint64_t>(call.Number("id", 0, UINT32_MAX)));
    return at && at->track->process == process.place ? at : std::nullopt;
  }
  if (call.Has("name")) return LongestNamed(index, process.record(), call.request.Parameter("name"));
  if (call.Has("start")) {
    return SliceWithTimes(index, process.record(), ReadTime(call, "start") - process.shift,
                          call.Number("duration", 0, kFarthest));
  }
  const size_t track = ReadPlace(call, "track", TracksOf(process).size());
  if (!call.status.ok()) return std::nullopt;
  const std::span<const lod::RowRecord> rows = index.rows(TracksOf(process)[track]);
  const size_t depth = ReadPlace(call, "depth", rows.size());
  const int64_t time = ReadTime(call, "at"), reach = call.Number("reach", 0, kFarthest, 0);
  return call.status.ok() ? SliceAt(index, rows[depth], time - process.shift, reach) : std::nullopt;
}

Answer GetSlice(Call& call, const OpenRun& run) {
  if (!call.Has("name")) ReadPlace(call, "process", run.processes.size());
  std::optional<Found> longest;
  for (const size_t place : ChosenProcesses(call, run)) {
    if (!call.status.ok()) break;
    const std::optional<lod::Placed> at = FindInProcess(call, run.processes[place]);
    if (at && (!longest || at->slice->duration > longest->at.slice->duration)) longest = {place, *at};
  }
  if (!call.status.ok()) return call.status;
  return Reply(Json::Object({{"slice", DescribeFound(run, longest)}}));
}

// A search of a whole run. Its matches are in order of start, then of process, and then of id.
class RunSearch {
 public:
  struct Position {
    int64_t start, process, id;
  };

  RunSearch(const OpenRun& run, std::string_view text) : run_(run) {
    for (const OpenTrace& trace : run.traces)
      count_ += searches_.try_emplace(&trace, trace.index, text).first->second.count();
  }
  uint64_t count() const { return count_; }

  // Looks in windows that widen, so that a near match in one process spares a long scan of another.
  std::optional<Found> Nearest(const Position& from, bool forwards) const {
    const int64_t start = std::clamp<int64_t>(from.start, 0, run_.duration);
    for (int64_t reach = run_.duration / 4096 + 1; count_ > 0; reach = std::min(reach, run_.duration / 4 + 1) * 4) {
      const std::optional<Found> found = Within(from, forwards, forwards ? start + reach : start - reach);
      if (found || reach > run_.duration) return found;
    }
    return std::nullopt;
  }

 private:
  std::optional<Found> Within(const Position& from, bool forwards, int64_t limit) const {
    std::optional<Found> nearest;
    for (size_t place = 0; place < run_.processes.size(); ++place) {
      const RunProcess& process = run_.processes[place];
      const auto own = static_cast<int64_t>(place);
      const int64_t id = own == from.process ? from.id : own < from.process ? int64_t{UINT32_MAX} : -1;
      const lod::Search& search = searches_.at(process.trace);
      const lod::Search::Position position = {from.start - process.shift, id};
      const std::optional<lod::Placed> at = forwards
                                                ? search.Next(process.record(), position, limit - process.shift)
                                                : search.Previous(process.record(), position, limit - process.shift);
      if (!at || (forwards && nearest && lod::Plus(at->slice->start, process.shift) == limit)) continue;
      nearest = {place, *at};
      limit = lod::Plus(at->slice->start, process.shift);
    }
    return nearest;
  }

  const OpenRun& run_;
  std::map<const OpenTrace*, lod::Search> searches_;
  uint64_t count_ = 0;
};

Answer Search(Call& call, const OpenRun& run) {
  const bool forwards = call.request.Parameter("direction") != "previous";
  const RunSearch::Position from = {ReadTime(call, "start", 0), call.Number("process", -1, UINT32_MAX, -1),
                                    call.Number("id", -1, UINT32_MAX, -1)};
  if (!call.Has("text")) return absl::InvalidArgumentError("'text' is needed");
  if (!call.status.ok()) return call.status;
  const RunSearch search(run, call.request.Parameter("text"));
  std::optional<Found> found = search.Nearest(from, forwards);
  const bool wraps = !found && search.count() > 0;
  if (wraps) found = search.Nearest({forwards ? -1 : run.duration + 1, -1, -1}, forwards);
  return Reply(Json::Object({{"matches", search.count()}, {"wrapped", wraps}, {"slice", DescribeFound(run, found)}}));
}

using NamedTotals = std::pair<lod::TotalsByName::key_type, lod::Totals>;

Response TotalsAsCsv(const OpenRun& run, const std::vector<NamedTotals>& rows) {
  Response csv = {.type = "text/csv; charset=utf-8",
                  .body = absl::StrCat(kCsvStart, "name,kind,calls,total_ns,self_ns,min_ns,max_ns\r\n")};
  for (const auto& [key, sum] : rows) {
    absl::StrAppendFormat(&csv.body, "%s,%s,%d,%.0f,%.0f,%d,%d\r\n", CsvText(key.first), KindName(key.second),
                          sum.calls, sum.total, sum.self, sum.min, sum.max);
  }
  MakeAttachment(csv, run.name + "-range.csv");
  return csv;
}

Answer Totals(Call& call, const OpenRun& run) {
  const int64_t from = ReadTime(call, "from", 0), to = ReadTime(call, "to", run.duration + 1);
  if (!call.status.ok()) return call.status;
  absl::Status bad_tracks =
      absl::InvalidArgumentError("'tracks' must list PROCESS or PROCESS.TRACK, of those that the run has");
  auto items = ParseDotted(call.request.Parameter("tracks"));
  if (!items) return bad_tracks;
  for (uint32_t place = 0; !call.Has("tracks") && place < run.processes.size(); ++place) items->push_back({place});
  std::ranges::sort(*items);
  lod::TotalsByName totals;
  const std::vector<uint32_t>* last = nullptr;
  for (const std::vector<uint32_t>& item : *items) {
    if (item.size() > 2 || item[0] >= run.processes.size()) return bad_tracks;
    // Nothing counts twice.
    if (last != nullptr && std::ranges::mismatch(*last, item).in1 == last->end()) continue;
    last = &item;
    const RunProcess& process = run.processes[item[0]];
    const std::span<const lod::TrackRecord> tracks = TracksOf(process);
    if (item.size() == 2 && item[1] >= tracks.size()) return bad_tracks;
    AddTotals(process.index(), item.size() == 2 ? tracks.subspan(item[1], 1) : tracks, from - process.shift,
              to - process.shift, totals);
  }
  std::vector<NamedTotals> rows(totals.begin(), totals.end());
  std::ranges::sort(rows, {}, [](const NamedTotals& row) { return std::pair(-row.second.self, row.first); });
  if (call.request.Parameter("format") == "csv") return TotalsAsCsv(run, rows);
  uint64_t slices = 0;
  for (const NamedTotals& row : rows) slices += row.second.calls;
  const auto describe = [](const NamedTotals& row) {
    const auto& [key, sum] = row;
    return Json::Object({{"name", key.first},
                         {"kind", KindName(key.second)},
                         {"calls", sum.calls},
                         {"total_ns", sum.total},
                         {"self_ns", sum.self},
                         {"min_ns", sum.min},
                         {"max_ns", sum.max}});
  };
  return Reply(Json::Object({{"slices", slices},
                             {"names", rows.size()},
                             {"rows", Json::List(rows | std::views::take(kMostTotalsShown), describe)}}));
}

}  // namespace

void AddTimelineRoutes(RunOpener& opener, Routes& routes) {
  routes.push_back(RouteOnRun("api/runs/*/tracks", opener, Readiness::kTimeline, ListTracks));
  routes.push_back(RouteOnRun("api/runs/*/picture", opener, Readiness::kTimeline, Draw));
  routes.push_back(RouteOnRun("api/runs/*/slice", opener, Readiness::kTimeline, GetSlice));
  routes.push_back(RouteOnRun("api/runs/*/search", opener, Readiness::kTimeline, Search));
  routes.push_back(RouteOnRun("api/runs/*/totals", opener, Readiness::kTimeline, Totals));
}

}  // namespace fleetprof::hub
