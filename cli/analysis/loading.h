// Reads the traces that a command was given, with progress, and tells of those that it cannot read.
#ifndef FLEETPROF_CLI_ANALYSIS_LOADING_H_
#define FLEETPROF_CLI_ANALYSIS_LOADING_H_

#include <functional>
#include <optional>
#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "cli/command.h"
#include "trace/analysis/profile.h"
#include "trace/read/read.h"

namespace fleetprof::cli {

inline constexpr std::string_view kPathHelp =
    "PATH is a trace file, a folder of them, a run, or a logdir, which stands for its newest run. Files may be XPlane "
    "or\n"
    "Chrome JSON, plain, gzip or zstd. Any of these may be at s3://BUCKET/PREFIX.\n";

inline Option RankOption() { return {.name = "--rank", .value = "N", .help = "Use only this rank", .repeated = true}; }

// An option's value, if it is a whole number from 0, or else an error that names the option.
absl::StatusOr<size_t> ReadCount(const Arguments& arguments, std::string_view option, size_t fallback);

// The same for "5%" or "5", which give 0.05.
absl::StatusOr<double> ReadPercentage(const Arguments& arguments, std::string_view option, double fallback);

// The runs that a PATH stands for, or the newest of them. Those in S3 are downloaded.
absl::StatusOr<std::vector<trace::RunFiles>> FindRuns(const std::string& path);
absl::StatusOr<trace::RunFiles> FindRun(const std::string& path);

// One file that cannot be read does not spoil a run: it is reported, and the exit status becomes kExitPartial.
class Loader {
 public:
  // Fails on wrong usage of --rank.
  static absl::StatusOr<Loader> Create(const Arguments& arguments, trace::ReadOptions options = {});

  // Visits one process at a time, and holds only one file in memory.
  using Visitor = std::function<void(const trace::Symbols&, const trace::Process&)>;
  absl::Status ForEachProcess(const trace::RunFiles& run, const Visitor& visit);

  // Profiles the processes of the run that `path` stands for, in order of rank. `also` sees each as it is read.
  absl::StatusOr<std::vector<trace::Profile>> Profiles(const std::filesystem::path& path, const Visitor& also = {});

  // Adds all of a run's processes to `trace`.
  absl::Status Load(const trace::RunFiles& run, trace::Trace& trace);

  // Says on stderr what each process lacks, for commands whose result has no place for that.
  void WarnOfLosses() { warn_of_losses_ = true; }

  // Reports a fault that leaves the result incomplete.
  void NoteMissing(std::string_view message);

  const std::vector<std::string>& missing() const { return missing_; }
  int exit_status() const { return missing_.empty() ? kExitDone : kExitPartial; }

 private:
  absl::Status Read(const trace::RunFiles& run, trace::Trace& trace, const std::function<void()>& after_each_file);

  trace::ReadOptions options_;
  std::vector<int64_t> ranks_;
  std::vector<std::string> missing_;
  bool warn_of_losses_ = false;
};

// Where summaries or profiles have the same name, as ranks of two jobs do, adds their files' names.
template <typename Item>
void TellApart(std::vector<Item>& items) {
  std::map<std::string, int> uses;
  for (const Item& item : items) ++uses[item.name];
  for (Item& item : items) {
    if (uses[item.name] > 1) item.name += " in " + item.file.substr(item.file.rfind('/') + 1);
  }
}

// Prints {"version", each of `fields`, "missing"}.
void PrintResult(const nlohmann::ordered_json& fields, const Loader& loader);

}  // namespace fleetprof::cli

#endif  // FLEETPROF_CLI_ANALYSIS_LOADING_H_
