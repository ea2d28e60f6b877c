#include "cli/analysis/loading.h"

#include <algorithm>
#include <cmath>

#include "absl/strings/numbers.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_format.h"
#include "absl/strings/str_join.h"
#include "absl/strings/str_replace.h"
#include "absl/strings/strip.h"
#include "client/store/locate.h"
#include "nlohmann/json.hpp"
#include "trace/analysis/losses.h"
#include "trace/analysis/results_json.h"

namespace fleetprof::cli {
namespace {

// Names a downloaded file by where it came from.
std::string AtOrigin(std::string_view text, const trace::RunFiles& run, const trace::TraceFiles& files) {
  if (!client::IsRemote(run.path.native())) return std::string(text);
  const std::filesystem::path origin = files.found_in_folder ? run.path : run.path.parent_path();
  return absl::StrReplaceAll(text, {{files.parts[0].parent_path().native(), origin.native()}});
}

}  // namespace

absl::StatusOr<std::vector<trace::RunFiles>> FindRuns(const std::string& path) {
  if (client::IsRemote(path)) ShowProgress("Downloading " + path);
  return client::FetchRuns(path);
}

absl::StatusOr<trace::RunFiles> FindRun(const std::string& path) {
  if (client::IsRemote(path)) ShowProgress("Downloading " + path);
  return client::FetchNewestRun(path);
}

absl::StatusOr<size_t> ReadCount(const Arguments& arguments, std::string_view option, size_t fallback) {
  size_t count = fallback;
  if (!arguments.Has(option) || absl::SimpleAtoi(arguments.Get(option), &count)) return count;
  return absl::InvalidArgumentError(absl::StrCat(option, " takes a whole number, not '", arguments.Get(option), "'"));
}

absl::StatusOr<double> ReadPercentage(const Arguments& arguments, std::string_view option, double fallback) {
  if (!arguments.Has(option)) return fallback;
  const std::string text = arguments.Get(option);
  double percent = 0;
  if (absl::SimpleAtod(absl::StripSuffix(text, "%"), &percent) && std::isfinite(percent) && percent >= 0) {
    // "0.05" could be meant as 5%.
    if (text.ends_with('%') || percent == 0 || percent >= 1) return percent / 100;
  }
  return absl::InvalidArgumentError(absl::StrCat(option, " takes a percentage such as 5%, not '", text, "'"));
}

absl::StatusOr<Loader> Loader::Create(const Arguments& arguments, trace::ReadOptions options) {
  Loader loader;
  loader.options_ = std::move(options);
  for (const std::string& text : arguments.All("--rank")) {
    if (!absl::SimpleAtoi(text, &loader.ranks_.emplace_back())) {
      return absl::InvalidArgumentError(absl::StrCat("--rank takes a whole number, not '", text, "'"));
    }
  }
  return loader;
}

void Loader::NoteMissing(std::string_view message) {
  Warn(message);
  missing_.emplace_back(message);
}

absl::Status Loader::Read(const trace::RunFiles& run, trace::Trace& trace,
                          const std::function<void()>& after_each_file) {
  std::vector<absl::Status> faults;
  std::vector<int64_t> ranks_unseen = ranks_;
  size_t processes = 0;
  for (size_t i = 0; i < run.traces.size(); ++i) {
    const std::string which = run.traces.size() > 1 ? absl::StrFormat(" (%d of %d)", i + 1, run.traces.size()) : "";
    options_.progress = [&](std::string_view file, double share) {
      ShowProgress(absl::StrFormat("%3.0f%% of %s%s", 100 * share, file, which));
    };
    options_.progress(run.traces[i].parts[0].filename().native(), 0);
    const auto before = static_cast<ptrdiff_t>(trace.processes.size());
    absl::Status read = trace::ReadTrace(run.traces[i], options_, trace);
    read = absl::Status(read.code(), AtOrigin(read.message(), run, run.traces[i]));
    if (absl::IsInvalidArgument(read) && run.traces[i].found_in_folder) {
      Warn(absl::StrCat("skipped: ", absl::StripPrefix(read.message(), "cannot read ")));
    } else if (!read.ok()) {
      faults.push_back(read);
    }
    const auto unwanted = [&](const trace::Process& process) {
      if (ranks_.empty()) return false;
      std::erase(ranks_unseen, process.identity.rank);
      return std::ranges::find(ranks_, process.identity.rank) == ranks_.end();
    };
    trace.processes.erase(std::remove_if(trace.processes.begin() + before, trace.processes.end(), unwanted),
                          trace.processes.end());
    for (auto process = trace.processes.begin() + before; process != trace.processes.end(); ++process, ++processes) {
      process->file = AtOrigin(process->file, run, run.traces[i]);
      if (!warn_of_losses_) continue;
      for (const std::string& loss : trace::DescribeLosses(*process)) Warn(absl::StrCat(process->Name(), ": ", loss));
    }
    after_each_file();
  }
  options_.progress = nullptr;
  ClearProgress();

  absl::Status result;
  if (processes == 0 && !faults.empty()) {
    result = faults.back();
    faults.pop_back();
  } else if (!ranks_unseen.empty()) {
    result = absl::NotFoundError(
        absl::StrCat(run.path.native(), " has no trace of rank ", absl::StrJoin(ranks_unseen, " or ")));
  } else if (processes == 0) {
    result = absl::NotFoundError(absl::StrCat("there is no trace in ", run.path.native()));
  }
  for (const absl::Status& fault : faults) NoteMissing(fault.message());
  for (const std::string& missing : run.missing) NoteMissing(missing);
  if (run.only_summarised > 0) {
    Warn(absl::StrCat("left out ", FormatCount(run.only_summarised, "process", "processes"),
                      " of which the run has only a summary"));
  }
  return result;
}

absl::Status Loader::ForEachProcess(const trace::RunFiles& run, const Visitor& visit) {
  trace::Trace trace;
  return Read(run, trace, [&] {
    for (const trace::Process& process : trace.processes) {
      ShowProgress(absl::StrCat("Analysing ", FormatCount(process.event_count(), "event"), " of ", process.Name()));
      visit(trace.symbols, process);
    }
    trace = {};
  });
}

absl::StatusOr<std::vector<trace::Profile>> Loader::Profiles(const std::filesystem::path& path, const Visitor& also) {
  const absl::StatusOr<trace::RunFiles> run = FindRun(path);
  if (!run.ok()) return run.status();
  std::vector<trace::Profile> profiles;
  absl::Status read = ForEachProcess(*run, [&](const trace::Symbols& symbols, const trace::Process& process) {
    profiles.push_back(trace::MakeProfile(symbols, process));
    if (also) also(symbols, process);
  });
  if (!read.ok()) return read;
  std::ranges::stable_sort(profiles, {}, [](const trace::Profile& profile) { return profile.identity.rank; });
  TellApart(profiles);
  return profiles;
}

absl::Status Loader::Load(const trace::RunFiles& run, trace::Trace& trace) {
  return Read(run, trace, [] {});
}

void PrintResult(const nlohmann::ordered_json& fields, const Loader& loader) {
  nlohmann::ordered_json result = {{"version", trace::kResultsVersion}};
  result.update(fields);
  result["missing"] = loader.missing();
  PrintJson(result);
}

}  // namespace fleetprof::cli
