#include "hub/api/run_routes.h"

#include <numeric>
#include <ranges>

#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "absl/strings/str_split.h"
#include "absl/time/clock.h"
#include "hub/api/slices.h"

namespace fleetprof::hub {
namespace {

// The newest runs are indexed before anybody opens them, which also shows their faults in the list.
constexpr size_t kRunsIndexedAhead = 10;
constexpr uint64_t kMostBytesIndexedAhead = uint64_t{64} << 20;
constexpr size_t kNamesListed = 8;
constexpr size_t kProblemsListed = 100;

Json DescribeRun(const Run& run, std::vector<std::string> problems) {
  const RunContents& contents = *run.contents;
  const auto some = [](const std::set<std::string>& names) {
    return Json::List(names | std::views::take(kNamesListed));
  };
  if (!run.labels_fault.empty()) problems.push_back(run.labels_fault);
  return Json::Object({{"name", run.name},
                       {"modified_unix_ms", contents.modified_unix_ns / 1'000'000},
                       {"bytes", contents.bytes},
                       {"process_count", contents.processes},
                       {"summarised_count", contents.summarised},
                       {"recorded_events", contents.events},
                       {"lost_events", contents.lost_events},
                       {"host_count", contents.hosts.size()},
                       {"hosts", some(contents.hosts)},
                       {"jobs", some(contents.jobs)},
                       {"commands", some(contents.commands)},
                       {"owners", some(contents.owners)},
                       {"first_file", contents.traces.empty() ? Json() : Json(contents.traces[0].parts[0])},
                       {"labels", run.labels},
                       {"pinned", run.pinned},
                       {"has_triggers", contents.has_triggers},
                       {"problem_count", problems.size()},
                       {"problems", Json::List(problems | std::views::take(kProblemsListed))}});
}

// Whether each word is in the run's name, a label, a file's name, or something that its records say.
bool MatchesWords(const Run& run, std::string_view words) {
  if (words.empty()) return true;
  const RunContents& contents = *run.contents;
  std::string text = absl::StrCat(run.name, " ", absl::StrJoin(run.labels, " "), run.pinned ? " pinned" : "",
                                  contents.has_triggers ? " triggered" : "");
  for (const auto* names : {&contents.hosts, &contents.jobs, &contents.commands, &contents.owners})
    absl::StrAppend(&text, " ", absl::StrJoin(*names, " "));
  for (const StoredTrace& trace : contents.traces) absl::StrAppend(&text, " ", trace.parts[0]);
  for (const std::string_view word : absl::StrSplit(words, ' ', absl::SkipEmpty())) {
    if (!absl::StrContainsIgnoreCase(text, word)) return false;
  }
  return true;
}

Answer ListRuns(const Library& library, Call& call) {
  const int64_t limit = call.Number("limit", 0, 100'000, 200);
  if (!call.status.ok()) return call.status;
  const absl::StatusOr<std::vector<Run>> runs = library.catalog.List();
  if (!runs.ok()) return runs.status();
  for (const Run& run : *runs | std::views::take(kRunsIndexedAhead)) {
    for (const StoredTrace& trace : run.contents->traces) {
      if (run.contents->bytes <= kMostBytesIndexedAhead && library.indexer.Peek(trace).phase == IndexState::kAbsent)
        library.indexer.Request(trace, /*urgent=*/false);
    }
  }
  Json list = Json::Array();
  int64_t matches = 0;
  uint64_t bytes = 0;
  for (const Run& run : *runs) {
    bytes += run.contents->bytes;
    if (MatchesWords(run, call.request.Parameter("search")) && ++matches <= limit)
      list.Add(DescribeRun(run, KnownProblems(*run.contents, library.indexer)));
  }
  library.metrics.Set(Metric::kRuns, "", static_cast<double>(runs->size()));
  library.metrics.Set(Metric::kRunBytes, "", static_cast<double>(bytes));
  return Reply(Json::Object({{"runs", list}, {"matches", matches}, {"total", runs->size()}, {"bytes", bytes}}));
}

Json DescribeProcess(const RunProcess& process) {
  const trace::lod::ProcessRecord& record = process.record();
  const trace::lod::Index& index = process.index();
  return Json::Object(
      {{"name", process.name},
       {"host", index.text(record.host)},
       {"pid", record.pid},
       {"rank", NumberOrNull(record.rank)},
       {"command", index.text(record.command)},
       {"file", process.trace->stored.parts[0]},
       {"events", record.events},
       {"start_ns", record.begin + process.shift},
       {"end_ns", record.end + process.shift},
       {"clock_error_ns", process.trace->stored.clock_error_ns},
       {"track_count", record.track_count},
       {"first_track", record.track_count == 0 ? Json() : DescribeTrack(index, index.tracks(record)[0])}});
}

Answer GetRun(const Library& library, Call& call) {
  const absl::Duration patience = absl::Milliseconds(call.Number("wait_ms", 0, 60'000, 0));
  if (!call.status.ok()) return call.status;
  const absl::StatusOr<Run> stored = library.catalog.Get(call.names[0]);
  if (!stored.ok()) return stored.status();
  const Readiness wanted = call.request.Parameter("until") == "timeline" ? Readiness::kTimeline : Readiness::kAll;
  const std::shared_ptr<const OpenRun> run = library.opener.Refresh(*stored, wanted, absl::Now() + patience);
  const auto describe_file = [](const client::StoreEntry& file) {
    return Json::Object({{"name", file.name}, {"bytes", file.bytes}});
  };
  return Reply(DescribeRun(*stored, run->problems)
                   .Add("state", std::array{"indexing", "analysing", "ready"}[static_cast<size_t>(run->readiness)])
                   .Add("progress", run->progress)
                   .Add("revision", stored->contents->revision)
                   .Add("files", Json::List(stored->contents->files, describe_file))
                   .Add("origin_unix_ns", std::to_string(run->origin_unix_ns))
                   .Add("duration_ns", run->duration)
                   .Add("aligned_by_start", run->aligned_by_start)
                   .Add("processes", Json::List(run->processes, DescribeProcess)));
}

Answer ChangeRun(const Library& library, Call& call) {
  Fields body = call.Body();
  const std::optional<std::vector<std::string>> labels = body.Texts("labels");
  const std::optional<bool> pinned = body.Switch("pinned");
  const std::string& name = call.names[0];
  absl::Status status = body.Finish();
  if (status.ok()) status = library.catalog.Get(name).status();
  if (status.ok() && labels) status = library.catalog.SetLabels(name, *labels);
  if (status.ok() && labels) library.journal.Record({call.user.name, "label", name, absl::StrJoin(*labels, ", ")});
  if (status.ok() && pinned) status = library.catalog.SetPinned(name, *pinned);
  if (status.ok() && pinned) library.journal.Record({call.user.name, *pinned ? "pin" : "unpin", name});
  if (!status.ok()) return status;
  return Reply(Json::Object({}));
}

Answer DeleteRun(const Library& library, Call& call) {
  const absl::StatusOr<Run> run = library.catalog.Get(call.names[0]);
  if (!run.ok()) return run.status();
  if (absl::Status deleted = library.catalog.Delete(run->name); !deleted.ok()) return deleted;
  library.opener.Discard(*run);
  library.journal.Record({call.user.name, "delete", run->name});
  return Reply(Json::Object({}));
}

Answer Reindex(const Library& library, Call& call) {
  const absl::StatusOr<Run> run = library.catalog.Get(call.names[0]);
  if (!run.ok()) return run.status();
  library.opener.Discard(*run);
  return Reply(Json::Object({}));
}

}  // namespace

void AddRunRoutes(const Library& library, Routes& routes) {
  const auto with_library = [&](Answer (*answer)(const Library&, Call&)) {
    return std::bind_front(answer, std::cref(library));
  };
  routes.push_back({"GET", "api/runs", Role::kViewer, with_library(ListRuns)});
  routes.push_back({"GET", "api/runs/*", Role::kViewer, with_library(GetRun)});
  routes.push_back({"PATCH", "api/runs/*", Role::kOperator, with_library(ChangeRun)});
  routes.push_back({"DELETE", "api/runs/*", Role::kOperator, with_library(DeleteRun)});
  routes.push_back({"DELETE", "api/runs/*/index", Role::kOperator, with_library(Reindex)});
}

Route RouteOnRun(std::string_view pattern, RunOpener& opener, Readiness readiness,
                 std::function<Answer(Call&, const OpenRun&)> answer) {
  return {"GET", pattern, Role::kViewer, [&opener, readiness, answer = std::move(answer)](Call& call) -> Answer {
            const absl::StatusOr<std::shared_ptr<const OpenRun>> run = opener.Open(call.names[0], readiness);
            if (!run.ok()) return run.status();
            const std::vector<std::string>& problems = (*run)->problems;
            if ((*run)->processes.empty())
              return absl::FailedPreconditionError(problems.empty() ? "the run has no trace" : problems.front());
            Answer answered = answer(call, **run);
            if (!absl::IsDataLoss(answered.status())) return answered;
            opener.Discard({(*run)->name, (*run)->contents});
            return absl::UnavailableError("the run's index was damaged, and will be made again. Ask again");
          }};
}

std::vector<size_t> ChosenProcesses(Call& call, const OpenRun& run) {
  if (call.Has("process")) return {static_cast<size_t>(call.Number("process", 0, std::ssize(run.processes) - 1))};
  std::vector<size_t> all(run.processes.size());
  std::iota(all.begin(), all.end(), 0);
  return all;
}

}  // namespace fleetprof::hub
