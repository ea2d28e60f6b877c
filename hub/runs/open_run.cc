#include "hub/runs/open_run.h"

#include <algorithm>
#include <map>

#include "absl/numeric/int128.h"
#include "absl/strings/str_cat.h"
#include "absl/time/clock.h"

namespace fleetprof::hub {
namespace {

namespace lod = trace::lod;

constexpr size_t kRunsKeptOpen = 8;
constexpr absl::Duration kTrustedFor = absl::Seconds(10);
constexpr absl::Duration kLongestWait = absl::Seconds(20);
constexpr int64_t kHourNs = 3'600'000'000'000;

void ListProcesses(OpenRun& run) {
  std::map<std::string, std::set<const OpenTrace*>> users;
  for (const OpenTrace& trace : run.traces) {
    for (size_t place = 0; place < trace.index.processes().size(); ++place) {
      const std::string name(trace.index.text(trace.index.processes()[place].name));
      run.processes.push_back({&trace, place, name});
      users[name].insert(&trace);
    }
  }
  for (RunProcess& process : run.processes) {
    if (users[process.name].size() > 1) absl::StrAppend(&process.name, " in ", process.trace->stored.parts[0]);
  }
  std::ranges::stable_sort(run.processes, {}, [](const RunProcess& process) {
    return std::pair(process.record().rank == lod::kNoNumber, process.record().rank);
  });
}

void Align(OpenRun& run) {
  absl::int128 first = absl::Int128Max(), last = absl::Int128Min();
  int64_t longest = 0;
  for (const RunProcess& process : run.processes) {
    const lod::ProcessRecord& record = process.record();
    if (record.track_count == 0) continue;
    first = std::min(first, absl::int128(record.epoch_unix_ns) + record.begin);
    last = std::max(last, absl::int128(record.epoch_unix_ns) + record.end);
    longest = std::max(longest, record.end - record.begin);
  }
  if (first > last) return;
  run.aligned_by_start = last - first > absl::int128(longest) + kHourNs;
  run.origin_unix_ns = static_cast<int64_t>(first);
  run.duration = run.aligned_by_start ? longest : static_cast<int64_t>(last - first);
  for (RunProcess& process : run.processes) {
    const lod::ProcessRecord& record = process.record();
    const bool alone = run.aligned_by_start || record.track_count == 0;
    process.shift = alone ? -record.begin : static_cast<int64_t>(record.epoch_unix_ns - first);
  }
}

absl::StatusOr<OpenTrace> MapTrace(const StoredTrace& stored, const IndexFiles& files, Readiness readiness) {
  absl::StatusOr<lod::Index> index = lod::Index::Open(files.timeline);
  if (!index.ok()) return index.status();
  if (readiness != Readiness::kAll) return OpenTrace{stored, *std::move(index)};
  absl::StatusOr<lod::Digest> digest = lod::Digest::Open(files.digest);
  if (!digest.ok()) return digest.status();
  return OpenTrace{stored, *std::move(index), *std::move(digest)};
}

}  // namespace

std::vector<std::string> KnownProblems(const RunContents& contents, Indexer& indexer) {
  std::vector<std::string> problems;
  for (const StoredTrace& trace : contents.traces) {
    if (const absl::Status error = indexer.Peek(trace).error; !error.ok()) problems.emplace_back(error.message());
  }
  problems.insert(problems.end(), contents.missing.begin(), contents.missing.end());
  return problems;
}

std::shared_ptr<const OpenRun> RunOpener::Assemble(const Run& run) {
  auto opened = std::make_shared<OpenRun>(OpenRun{run.name, run.contents, Readiness::kAll});
  std::vector<const StoredTrace*> readable;
  double bytes = 1, bytes_read = 0;
  for (const StoredTrace& trace : run.contents->traces) {
    const IndexState state = indexer_.Request(trace, /*urgent=*/true);
    bytes += static_cast<double>(trace.bytes);
    bytes_read += static_cast<double>(trace.bytes) * (state.phase >= IndexState::kAnalysing ? 1 : state.share_read);
    if (state.phase == IndexState::kFailed) continue;
    readable.push_back(&trace);
    if (state.phase != IndexState::kDone)
      opened->readiness =
          std::min(opened->readiness, state.has_timeline() ? Readiness::kTimeline : Readiness::kNothing);
  }
  opened->progress = bytes_read / bytes;
  opened->problems = KnownProblems(*run.contents, indexer_);
  if (opened->readiness == Readiness::kNothing) return opened;
  for (const StoredTrace* trace : readable) {
    absl::StatusOr<OpenTrace> open = MapTrace(*trace, indexer_.FilesOf(*trace), opened->readiness);
    if (open.ok()) {
      opened->traces.push_back(*std::move(open));
    } else if (absl::IsDataLoss(open.status()) || absl::IsNotFound(open.status())) {
      indexer_.Discard(*trace);
      indexer_.Request(*trace, /*urgent=*/true);
      return std::make_shared<OpenRun>(OpenRun{run.name, run.contents});
    } else {
      opened->problems.push_back(absl::StrCat(trace->parts[0], ": ", open.status().message()));
    }
  }
  ListProcesses(*opened);
  Align(*opened);
  return opened;
}

RunOpener::Recent RunOpener::Recall(std::string_view name) {
  const std::scoped_lock lock(mutex_);
  const auto found = std::ranges::find(recent_, name, [](const Recent& recent) -> auto& { return recent.run->name; });
  return found == recent_.end() ? Recent() : *found;
}

std::shared_ptr<const OpenRun> RunOpener::Refresh(const Run& run, Readiness wanted, absl::Time deadline) {
  std::shared_ptr<const OpenRun> opened = Recall(run.name).run;
  // A trace that failed may be due for another try.
  const bool is_final = opened && opened->readiness == Readiness::kAll &&
                        opened->contents->revision == run.contents->revision &&
                        opened->traces.size() == run.contents->traces.size();
  while (!is_final) {
    const uint64_t generation = indexer_.generation();
    opened = Assemble(run);
    if (opened->readiness >= wanted || absl::Now() >= deadline) break;
    indexer_.WaitForChange(generation, deadline);
  }
  const std::scoped_lock lock(mutex_);
  recent_.remove_if([&](const Recent& recent) { return recent.run->name == run.name; });
  recent_.push_front({opened, absl::Now()});
  if (recent_.size() > kRunsKeptOpen) recent_.pop_back();
  return opened;
}

absl::StatusOr<std::shared_ptr<const OpenRun>> RunOpener::Open(std::string_view name, Readiness wanted) {
  auto [run, checked] = Recall(name);
  if (run && run->readiness >= wanted && absl::Now() < checked + kTrustedFor) return run;
  const absl::StatusOr<Run> stored = catalog_.Get(name);
  if (!stored.ok()) return stored.status();
  run = Refresh(*stored, wanted, absl::Now() + kLongestWait);
  if (run->readiness >= wanted) return run;
  return absl::UnavailableError(absl::StrCat(name, " is still being indexed. Ask again"));
}

void RunOpener::Discard(const Run& run) {
  for (const StoredTrace& trace : run.contents->traces) indexer_.Discard(trace);
  const std::scoped_lock lock(mutex_);
  recent_.remove_if([&](const Recent& recent) { return recent.run->name == run.name; });
}

}  // namespace fleetprof::hub
