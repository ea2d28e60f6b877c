// The overview, the tables of kernels and operators, the flame graph, and comparisons.
#include <algorithm>
#include <map>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_format.h"
#include "hub/api/overview.h"
#include "hub/api/run_routes.h"
#include "hub/http/csv.h"
#include "trace/analysis/results_json.h"

namespace fleetprof::hub {
namespace {

using trace::lod::Digest;
using trace::lod::Tables;

// One name's time in the chosen processes.
struct Row {
  void Add(size_t process, uint64_t more_calls, int64_t more_self, int64_t more_total, int64_t longest) {
    calls += more_calls;
    self += static_cast<double>(more_self);
    total += static_cast<double>(more_total);
    if (longest > max) max = longest, slowest_process = process;
  }

  std::string_view name;
  trace::Kind kind{};
  bool async = false;
  uint64_t calls = 0;
  double self = 0, total = 0, device = 0;
  int64_t max = -1;
  size_t slowest_process = 0;
  const trace::NamedTime* launched_by = nullptr;
};

struct Table {
  std::vector<Row> rows;  // The most self time first.
  uint64_t left_out = 0;
};

Table MergeTables(const std::vector<Tables>& tables, const std::vector<size_t>& chosen, bool kernels) {
  std::map<std::pair<std::string_view, trace::Kind>, Row> rows;
  const auto find = [&](const auto& given) -> Row& {
    return rows.try_emplace({given.name, given.kind}, Row{given.name, given.kind}).first->second;
  };
  Table table;
  for (const size_t place : chosen) {
    table.left_out += kernels ? tables[place].kernels_left_out : tables[place].host_left_out;
    for (const trace::KernelTime& kernel : tables[place].kernels) {
      if (!kernels) break;
      Row& row = find(kernel);
      row.Add(place, kernel.calls, kernel.total, kernel.total, kernel.max);
      row.device = row.total;
      if (!kernel.launched_by.empty() &&
          (row.launched_by == nullptr || kernel.launched_by[0].time > row.launched_by->time))
        row.launched_by = kernel.launched_by.data();
    }
    for (const trace::HostTime& call : tables[place].host) {
      if (kernels) break;
      Row& row = find(call);
      row.Add(place, call.calls, call.self, call.total, call.longest.duration);
      row.device += static_cast<double>(call.device);
      row.async |= call.async;
    }
  }
  for (const auto& [key, row] : rows) table.rows.push_back(row);
  std::ranges::stable_sort(table.rows, std::greater(), &Row::self);
  return table;
}

Answer GetTable(bool kernels, Call& call, const OpenRun& run) {
  const std::vector<size_t> chosen = ChosenProcesses(call, run);
  if (!call.status.ok()) return call.status;
  const absl::StatusOr<std::vector<Tables>> tables = run.Gather(&Digest::AllTables);
  if (!tables.ok()) return tables.status();
  const Table table = MergeTables(*tables, chosen, kernels);
  const auto launcher = [](const Row& row) { return row.launched_by == nullptr ? "" : row.launched_by->name; };
  if (call.request.Parameter("format") == "csv") {
    Response csv = {
        .type = "text/csv; charset=utf-8",
        .body = absl::StrCat(kCsvStart, "name,kind,calls,self_ns,total_ns,device_ns,max_ns,launched_by\r\n")};
    for (const Row& row : table.rows) {
      absl::StrAppendFormat(&csv.body, "%s,%s,%d,%.0f,%.0f,%.0f,%d,%s\r\n", CsvText(row.name), KindName(row.kind),
                            row.calls, row.self, row.total, row.device, row.max, CsvText(launcher(row)));
    }
    if (table.left_out > 0) absl::StrAppend(&csv.body, "(", table.left_out, " lighter rows are left out),,,,,,,\r\n");
    MakeAttachment(csv, run.name + (kernels ? "-kernels.csv" : "-operators.csv"));
    return csv;
  }
  const auto describe = [&](const Row& row) {
    return Json::Object({{"name", row.name},
                         {"kind", KindName(row.kind)},
                         {"async", row.async},
                         {"calls", row.calls},
                         {"self_ns", row.self},
                         {"total_ns", row.total},
                         {"device_ns", row.device},
                         {"max_ns", row.max},
                         {"max_process", row.slowest_process},
                         {"launched_by", launcher(row)}});
  };
  return Reply(Json::Object({{"rows", Json::List(table.rows, describe)}, {"left_out", table.left_out}}));
}

Answer GetFlame(Call& call, const OpenRun& run) {
  const std::vector<size_t> chosen = ChosenProcesses(call, run);
  if (!call.status.ok()) return call.status;
  const absl::StatusOr<std::vector<trace::Flame>> flames = run.Gather(&Digest::Flames);
  if (!flames.ok()) return flames.status();
  const auto describe = [](const trace::Frame& frame) {
    return Json::Object({{"parent", frame.parent},
                         {"name", frame.name},
                         {"kind", KindName(frame.kind)},
                         {"calls", frame.calls},
                         {"host_ns", frame.host},
                         {"device_ns", frame.device}});
  };
  const trace::Flame merged = trace::MergeFlames(std::span(*flames).subspan(chosen[0], chosen.size()));
  return Reply(Json::Object({{"frames", Json::List(merged, describe)}}));
}

Answer CompareRuns(RunOpener& opener, Call& call, const OpenRun& run) {
  std::optional<trace::DiffBasis> basis;
  for (const auto known : {trace::DiffBasis::kStep, trace::DiffBasis::kCall, trace::DiffBasis::kTrace}) {
    if (call.request.Parameter("per") == DiffBasisName(known)) basis = known;
  }
  if (call.Has("per") && !basis) return absl::InvalidArgumentError("'per' must be step, call or trace");
  const auto other = opener.Open(call.request.Parameter("before"), Readiness::kAll);
  if (!other.ok()) return other.status();
  if ((*other)->processes.empty())
    return absl::FailedPreconditionError((*other)->name + " has no trace that can be read");
  const auto before = ProfilesOf(**other, /*by_shape=*/false), after = ProfilesOf(run, /*by_shape=*/false);
  if (!before.ok() || !after.ok()) return before.ok() ? after.status() : before.status();
  const absl::StatusOr<trace::Diff> diff = trace::Compare(*before, *after, basis);
  if (!diff.ok()) return diff.status();
  std::vector<std::string> missing = run.problems;
  missing.insert(missing.end(), (*other)->problems.begin(), (*other)->problems.end());
  return Reply(Json::Raw(ToJsonText(*diff)).Add("missing", missing));
}

Answer GetOverview(Call&, const OpenRun& run) {
  absl::StatusOr<Json> overview = MakeOverview(run);
  if (!overview.ok()) return overview.status();
  return Reply(*std::move(overview));
}

}  // namespace

void AddAnalysisRoutes(RunOpener& opener, Routes& routes) {
  const auto add = [&](std::string_view pattern, std::function<Answer(Call&, const OpenRun&)> answer) {
    routes.push_back(RouteOnRun(pattern, opener, Readiness::kAll, std::move(answer)));
  };
  add("api/runs/*/overview", GetOverview);
  add("api/runs/*/kernels", std::bind_front(GetTable, /*kernels=*/true));
  add("api/runs/*/operators", std::bind_front(GetTable, /*kernels=*/false));
  add("api/runs/*/flame", GetFlame);
  add("api/runs/*/comparison", std::bind_front(CompareRuns, std::ref(opener)));
}

}  // namespace fleetprof::hub
