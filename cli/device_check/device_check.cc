#include "cli/device_check/device_check.h"

#include <fcntl.h>
#include <signal.h>
#include <spawn.h>
#include <sys/wait.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <cstring>
#include <fstream>
#include <map>
#include <sstream>

#include "absl/cleanup/cleanup.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_format.h"
#include "absl/strings/str_join.h"
#include "absl/time/clock.h"
#include "cli/device_check/known_work.h"
#include "trace/read/read.h"

namespace fleetprof::cli {
namespace {

namespace fs = std::filesystem;

constexpr int64_t kClockErrorNs = 100'000;

// The user's settings for the device count, but not those that would have the exercise listen or record by itself.
std::vector<char*> Environment() {
  std::vector<char*> kept;
  for (char** entry = environ; *entry != nullptr; ++entry) {
    const std::string_view text = *entry;
    if (!text.starts_with("FLEETPROF_") || text.starts_with("FLEETPROF_CUPTI_") ||
        text.starts_with("FLEETPROF_RUNTIME_DIR="))
      kept.push_back(*entry);
  }
  kept.push_back(nullptr);
  return kept;
}

// Returns its last line.
absl::StatusOr<std::string> RunExercise(std::array<std::string, 4> words, const fs::path& output,
                                        absl::Duration timeout) {
  posix_spawn_file_actions_t actions;
  posix_spawn_file_actions_init(&actions);
  posix_spawn_file_actions_addopen(&actions, STDOUT_FILENO, output.c_str(), O_WRONLY | O_CREAT | O_TRUNC, 0600);
  posix_spawn_file_actions_adddup2(&actions, STDOUT_FILENO, STDERR_FILENO);
  std::array<char*, 5> argv = {words[0].data(), words[1].data(), words[2].data(), words[3].data(), nullptr};
  pid_t pid = 0;
  const int error = posix_spawn(&pid, argv[0], &actions, nullptr, argv.data(), Environment().data());
  posix_spawn_file_actions_destroy(&actions);
  if (error != 0) return absl::ErrnoToStatus(error, "cannot start " + words[0]);
  int status = 0;
  for (const absl::Time give_up = absl::Now() + timeout; waitpid(pid, &status, WNOHANG) == 0;
       absl::SleepFor(absl::Milliseconds(10))) {
    if (absl::Now() < give_up) continue;
    kill(pid, SIGKILL);
    waitpid(pid, nullptr, WNOHANG);  // A process that is stuck in a driver may never end.
    return absl::DeadlineExceededError(absl::StrCat("the exercise did not end within ", absl::FormatDuration(timeout)));
  }
  std::string last;
  std::ifstream printed(output);
  for (std::string line; std::getline(printed, line);) {
    if (!line.empty() && !last.starts_with("costs ")) last = line;
  }
  if (WIFSIGNALED(status))
    return absl::InternalError(absl::StrCat("the exercise crashed (", strsignal(WTERMSIG(status)), "). ", last));
  if (WEXITSTATUS(status) != 0) return absl::InternalError(last);
  return last;
}

struct Tally {
  std::map<std::string, uint32_t> counts;
  uint32_t linked = 0;
  uint32_t misplaced = 0;  // Before its launch, or outside the scope that launched it and waited for it.
};

Tally Count(const trace::Symbols& symbols, const trace::Process& process) {
  int64_t scope_start = 0;
  int64_t scope_end = 0;
  for (const trace::Track& track : process.tracks) {
    for (uint32_t i = 0; i < track.size(); ++i) {
      if (symbols.name(track.label[i]) == known_work::kScope)
        std::tie(scope_start, scope_end) = std::pair(track.start[i], track.end(i));
    }
  }
  Tally tally;
  for (const trace::Track& track : process.tracks) {
    for (uint32_t i = 0; track.kind == trace::TrackKind::kStream && i < track.size(); ++i) {
      ++tally.counts[std::string(symbols.name(track.label[i]))];
      const trace::EventRef launch = track.launch.GetOr(i);
      const int64_t earliest = launch ? process.tracks[launch.track].start[launch.index] : scope_start;
      tally.linked += launch ? 1 : 0;
      tally.misplaced += track.start[i] < earliest - kClockErrorNs || track.end(i) > scope_end + kClockErrorNs ? 1 : 0;
    }
  }
  return tally;
}

void Judge(const fs::path& logdir, const std::string& subject, bool is_first, std::vector<Check>& checks) {
  const absl::StatusOr<trace::RunFiles> run = trace::LocateRun(logdir);
  trace::Trace read;
  const absl::Status status = run.ok() ? trace::ReadTrace(run->traces.front(), {}, read) : run.status();
  if (!status.ok() || read.processes.empty() || !read.processes.front().report) {
    checks.push_back({Verdict::kFailed, subject, absl::StrCat("cannot read its trace. ", status.message())});
    return;
  }
  const trace::Process& process = read.processes.front();
  const Tally tally = Count(read.symbols, process);
  const std::map<std::string, uint32_t> right = {
      {known_work::kKernel, known_work::kKernels}, {"MemcpyDToH", 1}, {"MemcpyHToD", 1}, {"Memset", 1}};
  constexpr uint32_t kAll = known_work::kKernels + 3;
  // Some releases of CUPTI give a graph's nodes wrong ids after the first capture, and the report says so.
  const uint32_t must_link = is_first ? kAll : kAll - known_work::kGraphNodes * known_work::kGraphLaunches;
  const auto spell = [](const auto& counts) {
    return counts.empty() ? "nothing" : absl::StrJoin(counts, ", ", absl::PairFormatter(" x"));
  };
  Check& check = checks.emplace_back(Verdict::kFailed, subject);
  if (tally.counts != right) {
    check.detail = absl::StrCat("it holds ", spell(tally.counts), ", and should hold ", spell(right));
  } else if (tally.linked < must_link) {
    check.detail = absl::StrCat("only ", tally.linked, " of ", kAll, " commands are linked to their launches");
  } else if (tally.misplaced > 0) {
    check.detail = absl::StrCat(tally.misplaced, " of ", kAll,
                                " commands are not between their launch and the wait for them, so the clocks disagree");
  } else {
    check = {Verdict::kOk, subject,
             absl::StrCat("all ", kAll, " commands on ",
                          process.devices.empty() ? "the device" : process.devices.begin()->second.name, ", ",
                          tally.linked, " linked to their launches. ", process.report->sources.back().detail)};
  }
  for (const std::string& warning : process.report->warnings) {
    if (std::ranges::find(checks, warning, &Check::detail) == checks.end())
      checks.push_back({Verdict::kNote, subject, warning});
  }
}

}  // namespace

std::vector<Check> CheckDevice(const std::string& kind, const fs::path& installation, const fs::path& scratch,
                               absl::Duration timeout) {
  std::error_code error;
  fs::create_directories(scratch, error);
  if (error) return {{Verdict::kFailed, kind, absl::StrCat("cannot create ", scratch.native(), ": ", error.message())}};
  const absl::Cleanup remove_scratch = [&] { fs::remove_all(scratch, error); };
  const absl::StatusOr<std::string> last_line =
      RunExercise({installation / "lib/fleetprof/exercise_device", installation / "lib/libfleetprof.so", kind, scratch},
                  scratch / "output", timeout);
  if (!last_line.ok()) return {{Verdict::kFailed, kind, std::string(last_line.status().message())}};

  std::vector<Check> checks = {{Verdict::kOk, kind + " results", "the same before, during and after captures"}};
  for (int capture = 1; capture <= known_work::kCaptures; ++capture)
    Judge(scratch / std::to_string(capture), absl::StrCat(kind, " capture ", capture), capture == 1, checks);
  std::string word;
  std::array<double, 3> ns{};
  std::istringstream(*last_line) >> word >> ns[0] >> ns[1] >> ns[2];
  const bool stays_slow = ns[2] > ns[0] * 1.25 + 100;
  checks.push_back({stays_slow ? Verdict::kNote : Verdict::kOk, kind + " launch cost",
                    absl::StrFormat("%.2f us before, %.2f us during and %.2f us after a capture", ns[0] / 1e3,
                                    ns[1] / 1e3, ns[2] / 1e3)});
  return checks;
}

}  // namespace fleetprof::cli
