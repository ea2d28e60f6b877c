#include "client/store/locate.h"

#include <algorithm>
#include <map>

#include "absl/strings/ascii.h"
#include "absl/strings/strip.h"
#include "client/store/paths.h"

namespace fleetprof::client {
namespace {

namespace fs = std::filesystem;
using Runs = std::vector<trace::RunFiles>;

// A folder of traces may hold checkpoints too.
bool BelongsToARun(std::string_view name) {
  const std::string lower = absl::AsciiStrToLower(name);
  name = absl::StripSuffix(absl::StripSuffix(absl::StripSuffix(lower, ".gz"), ".zst"), ".zstd");
  return name.ends_with(trace::kXPlaneSuffix) || name.ends_with(".json") ||
         name.ends_with(trace::kRecordingMarkerSuffix);
}

// Those who may not list a bucket are refused where others are told that there is no such file.
bool MayBeAbsent(const absl::Status& status) { return absl::IsNotFound(status) || absl::IsPermissionDenied(status); }

absl::StatusOr<trace::RunFiles> FetchFile(Store& folder, const std::string& name) {
  absl::StatusOr<fs::path> part = folder.Fetch(name);
  if (!part.ok()) return part.status();
  trace::RunFiles run = {.path = folder.Location(name), .traces = {{.parts = {*part}}}};
  const size_t suffix = name.rfind(trace::kXPlaneSuffix);
  for (int number = 2; suffix != std::string::npos; ++number) {
    part = folder.Fetch(absl::StrCat(name.substr(0, suffix), ".part", number, name.substr(suffix)));
    if (MayBeAbsent(part.status())) break;
    if (!part.ok()) return part.status();
    run.traces[0].parts.push_back(*part);
  }
  return run;
}

// Has neither traces nor anything missing if the folder has no file of a run.
absl::StatusOr<trace::RunFiles> FetchFolder(Store& store, const std::string& folder) {
  bool any = false;
  const absl::StatusOr<fs::path> copy = store.FetchSome(folder, [&](std::string_view name) {
    any |= BelongsToARun(name);
    return BelongsToARun(name);
  });
  if (!copy.ok()) return copy.status();
  absl::StatusOr<trace::RunFiles> run = any ? trace::ListRun(*copy) : trace::RunFiles();
  if (run.ok()) run->path = store.Location(folder);
  return run;
}

absl::StatusOr<std::vector<std::string>> NewestFirst(Store& store, std::string_view parent) {
  absl::StatusOr<std::vector<StoreEntry>> entries = store.List(parent);
  if (!entries.ok()) return entries.status();
  std::vector<std::string> runs;
  for (auto entry = entries->rbegin(); entry != entries->rend(); ++entry) {
    if (entry->is_folder) runs.push_back(entry->name);
  }
  if (runs.size() < 2 || std::ranges::all_of(runs, trace::IsNamedForItsTime)) return runs;
  entries = store.ListTree(parent);
  if (!entries.ok()) return entries.status();
  std::map<std::string, int64_t> written;
  for (const StoreEntry& file : *entries) {
    int64_t& latest = written[file.name.substr(0, file.name.find('/'))];
    latest = std::max(latest, file.modified_unix_ns);
  }
  std::ranges::stable_sort(runs, std::greater(), [&](const std::string& run) { return written[run]; });
  return runs;
}

absl::StatusOr<Runs> FetchRemote(std::string_view location, bool only_newest) {
  const absl::StatusOr<RemoteFile> file = RemoteFile::Open(location);
  if (!file.ok()) return file.status();
  if (!file->name.empty()) {
    absl::StatusOr<trace::RunFiles> run = FetchFile(*file->folder, file->name);
    if (run.ok()) return Runs{*std::move(run)};
    if (!MayBeAbsent(run.status())) return run.status();
  }

  const absl::StatusOr<std::shared_ptr<Store>> store = OpenStore(location);
  if (!store.ok()) return store.status();
  const std::string_view parent = (*store)->Location("").ends_with(absl::StrCat("/", kRunsFolder)) ? "" : kRunsFolder;
  const absl::StatusOr<std::vector<std::string>> names = NewestFirst(**store, parent);
  if (!names.ok()) return names.status();
  Runs runs;
  for (auto name = names->begin(); name != names->end() && (runs.empty() || !only_newest); ++name) {
    absl::StatusOr<trace::RunFiles> run = FetchFolder(**store, JoinPath(parent, *name));
    if (!run.ok()) return run.status();
    if (!run->traces.empty() || !run->missing.empty()) runs.push_back(*std::move(run));
  }
  std::ranges::reverse(runs);
  if (runs.empty()) {
    absl::StatusOr<trace::RunFiles> run = FetchFolder(**store, "");
    if (!run.ok()) return run.status();
    runs.push_back(*std::move(run));
  }
  if (absl::Status any = trace::CheckForTraces(runs); !any.ok()) return any;
  return runs;
}

}  // namespace

absl::StatusOr<RemoteFile> RemoteFile::Open(std::string_view location) {
  const size_t slash = location.rfind('/');
  const bool in_bucket = slash > location.find("://") + 2;
  absl::StatusOr<std::shared_ptr<Store>> folder = OpenStore(in_bucket ? location.substr(0, slash) : location);
  if (!folder.ok()) return folder.status();
  return RemoteFile{*std::move(folder), std::string(in_bucket ? location.substr(slash + 1) : "")};
}

absl::StatusOr<Runs> FetchRuns(std::string_view location) {
  return IsRemote(location) ? FetchRemote(location, /*only_newest=*/false) : trace::LocateRuns(location);
}

absl::StatusOr<trace::RunFiles> FetchNewestRun(std::string_view location) {
  if (!IsRemote(location)) return trace::LocateRun(location);
  absl::StatusOr<Runs> runs = FetchRemote(location, /*only_newest=*/true);
  if (!runs.ok()) return runs.status();
  return std::move(runs->back());
}

}  // namespace fleetprof::client
