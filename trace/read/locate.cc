#include "trace/read/locate.h"

#include <algorithm>
#include <cstring>
#include <map>
#include <set>

#include "absl/strings/ascii.h"
#include "absl/strings/match.h"
#include "absl/strings/numbers.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/strip.h"
#include "trace/run_store.h"

namespace fleetprof::trace {
namespace {

namespace fs = std::filesystem;

bool InNaturalOrder(const fs::path& a, const fs::path& b) { return strverscmp(a.c_str(), b.c_str()) < 0; }

absl::StatusOr<std::vector<fs::path>> List(const fs::path& folder) {
  std::vector<fs::path> paths;
  std::error_code error;
  for (fs::directory_iterator entry(folder, error), end; !error && entry != end; entry.increment(error)) {
    if (!entry->path().filename().native().starts_with('.')) paths.push_back(entry->path());
  }
  if (error) return absl::ErrnoToStatus(error.value(), absl::StrCat("cannot read ", folder.native()));
  std::ranges::sort(paths, InNaturalOrder);
  return paths;
}

bool IsFolder(const fs::path& path) {
  std::error_code ignored;
  return fs::is_directory(path, ignored);
}

// A file's name in lower case, without the ending of its compression.
std::string PlainName(const fs::path& path) {
  const std::string lower = absl::AsciiStrToLower(path.filename().native());
  return std::string(absl::StripSuffix(absl::StripSuffix(absl::StripSuffix(lower, ".gz"), ".zst"), ".zstd"));
}

// For NAME.part3.xplane.pb, NAME.xplane.pb and 3. For any other file, itself and 1.
std::pair<fs::path, int> FirstPartOf(const fs::path& path) {
  const std::string name = path.filename();
  const size_t suffix = name.rfind(kXPlaneSuffix);
  const size_t part = name.rfind(".part", suffix);
  int number = 0;
  if (suffix == std::string::npos || part == std::string::npos ||
      !absl::SimpleAtoi(std::string_view(name).substr(part + 5, suffix - part - 5), &number) || number < 2) {
    return {path, 1};
  }
  return {path.parent_path() / (name.substr(0, part) + name.substr(suffix)), number};
}

// Each shard leaves a record, even if it had no process.
void NoteMissingOfFleet(std::span<const TargetRecord> records, RunFiles& run) {
  std::map<uint32_t, std::set<std::string_view>> shards;  // By their number.
  for (const TargetRecord& record : records) {
    const std::string_view shard = record.shard;
    if (uint32_t count = 0; absl::SimpleAtoi(shard.substr(shard.find('/') + 1), &count)) shards[count].insert(shard);
  }
  for (const auto& [count, seen] : shards) {
    if (seen.size() >= count) continue;
    uint32_t first = 0;
    while (seen.contains(absl::StrCat(first, "/", count))) ++first;
    run.missing.push_back(absl::StrCat("nothing has come from ", count - seen.size(), " of its ", count,
                                       " shards, such as shard ", first, "/", count));
  }
  run.only_summarised = std::ranges::count(records, Outcome::kSummarised, &TargetRecord::outcome);
}

void NoteMissing(std::span<const fs::path> files, std::span<const TargetRecord> records, RunFiles& run) {
  std::set<std::string> present;
  for (const fs::path& file : files) {
    present.insert(PlainName(file));
    if (file.native().ends_with(kRecordingMarkerSuffix)) {
      run.missing.push_back(
          absl::StrCat(file.stem().native(), " has written no trace: it is still running, or it was killed"));
    }
  }
  for (const TargetRecord& record : records) {
    const std::string who = record.report ? TraceName(record.report->identity) : record.target;
    if (record.outcome == Outcome::kFailed)
      run.missing.push_back(absl::StrCat(who, " was not captured: ", record.error));
    // A launcher records nothing, and is not missed.
    const bool expected = run.traces.empty() || (record.report && record.report->identity.rank);
    if (record.outcome == Outcome::kEmpty && record.parts.empty() && expected)
      run.missing.push_back(absl::StrCat(who, " recorded nothing"));
    for (const PartFile& part : record.parts) {
      if (!present.contains(PlainName(part.name)))
        run.missing.push_back(absl::StrCat(part.name, " is in the run's manifest, but is gone"));
    }
  }
  NoteMissingOfFleet(records, run);
}

RunFiles ReadFile(const fs::path& file) {
  RunFiles run = {.path = file, .traces = {{.parts = {file}}}};
  // The first part stands for them all.
  const std::string name = file.filename();
  const size_t suffix = name.rfind(kXPlaneSuffix);
  for (int number = 2; suffix != std::string::npos; ++number) {
    const fs::path part =
        file.parent_path() / absl::StrCat(name.substr(0, suffix), ".part", number, name.substr(suffix));
    if (std::error_code ignored; !fs::exists(part, ignored)) break;
    run.traces[0].parts.push_back(part);
  }
  return run;
}

// When a run's last file was written. Copying a logdir may change that, so names that are dates come first.
std::vector<fs::path> OldestFirst(std::vector<fs::path> runs) {
  if (std::ranges::all_of(runs, IsNamedForItsTime)) {
    std::ranges::sort(runs);
    return runs;
  }
  std::map<fs::path, fs::file_time_type> written;
  std::error_code ignored;
  for (const fs::path& run : runs) written[run] = fs::last_write_time(run, ignored);
  std::ranges::stable_sort(runs, {}, [&](const fs::path& run) { return written[run]; });
  return runs;
}

absl::StatusOr<std::vector<RunFiles>> Locate(const fs::path& path, bool only_newest) {
  std::error_code error;
  if (!fs::exists(fs::status(path, error))) {
    return absl::ErrnoToStatus(error ? error.value() : ENOENT, absl::StrCat("cannot read ", path.native()));
  }
  if (!IsFolder(path)) return std::vector{ReadFile(path)};
  fs::path parent = path / "plugins" / "profile";
  if (fs::equivalent(path, path / ".." / ".." / "plugins" / "profile", error)) parent = path;

  std::vector<RunFiles> runs;
  if (IsFolder(parent)) {
    absl::StatusOr<std::vector<fs::path>> folders = List(parent);
    if (!folders.ok()) return folders.status();
    std::erase_if(*folders, std::not_fn(IsFolder));
    const std::vector<fs::path> ordered = OldestFirst(*std::move(folders));
    for (auto folder = ordered.rbegin(); folder != ordered.rend() && (runs.empty() || !only_newest); ++folder) {
      absl::StatusOr<RunFiles> run = ListRun(*folder);
      if (!run.ok()) return run.status();
      if (!run->traces.empty() || !run->missing.empty()) runs.push_back(*std::move(run));
    }
    std::ranges::reverse(runs);
  }
  if (runs.empty()) {
    absl::StatusOr<RunFiles> run = ListRun(path);
    if (!run.ok()) return run.status();
    runs.push_back(*std::move(run));
  }
  if (absl::Status any = CheckForTraces(runs); !any.ok()) return any;
  return runs;
}

}  // namespace

RunFiles ArrangeRun(std::span<const fs::path> files, std::span<const TargetRecord> records) {
  std::set<std::string> hosts;
  for (const fs::path& file : files) {
    const std::string name = PlainName(file);
    if (name.ends_with(kXPlaneSuffix)) hosts.emplace(absl::StripSuffix(name, kXPlaneSuffix));
  }
  std::map<fs::path, std::map<int, fs::path>, decltype(&InNaturalOrder)> traces(InNaturalOrder);
  for (const fs::path& file : files) {
    const std::string name = PlainName(file);
    const bool is_json = name.ends_with(".json") && !name.ends_with(kRecordSuffix);
    // JAX writes its XSpace a second time as HOST.trace.json.gz, and a third as perfetto_trace.json.gz.
    const bool is_copy = hosts.contains(std::string(absl::StripSuffix(name, ".trace.json"))) ||
                         (!hosts.empty() && name == "perfetto_trace.json");
    if (!name.ends_with(kXPlaneSuffix) && (!is_json || is_copy)) continue;
    const auto [first, number] = FirstPartOf(file);
    traces[first][number] = file;
  }
  RunFiles run;
  for (const auto& [first, parts] : traces) {
    TraceFiles& trace = run.traces.emplace_back(TraceFiles{.found_in_folder = true});
    for (const auto& [number, file] : parts) trace.parts.push_back(file);
  }
  NoteMissing(files, records, run);
  return run;
}

absl::StatusOr<RunFiles> ListRun(const fs::path& folder) {
  absl::StatusOr<std::vector<fs::path>> files = List(folder);
  if (!files.ok()) return files.status();
  std::erase_if(*files, IsFolder);
  const absl::StatusOr<std::vector<TargetRecord>> records = ReadRecords(folder);
  RunFiles run = ArrangeRun(*files, records.ok() ? *records : std::span<const TargetRecord>());
  run.path = folder;
  if (!records.ok()) run.missing.emplace_back(records.status().message());
  return run;
}

bool IsNamedForItsTime(const fs::path& run) {
  const std::string name = run.filename();
  return name.size() >= 19 && name.find_first_not_of("0123456789_") == std::string::npos;
}

absl::Status CheckForTraces(const std::vector<RunFiles>& runs) {
  if (std::ranges::any_of(runs, [](const RunFiles& run) { return !run.traces.empty(); })) return absl::OkStatus();
  const RunFiles& run = runs.back();
  return absl::NotFoundError(absl::StrCat("there is no trace in ", run.path.native(), ": ",
                                          run.missing.empty()
                                              ? "it has no .xplane.pb or .json file, and no run under plugins/profile"
                                              : run.missing.front()));
}

absl::StatusOr<std::vector<RunFiles>> LocateRuns(const fs::path& path) { return Locate(path, /*only_newest=*/false); }

absl::StatusOr<RunFiles> LocateRun(const fs::path& path) {
  absl::StatusOr<std::vector<RunFiles>> runs = Locate(path, /*only_newest=*/true);
  if (!runs.ok()) return runs.status();
  return std::move(runs->back());
}

}  // namespace fleetprof::trace
