// The hub's side of worker.h.
#include "hub/runs/worker.h"

#include <fcntl.h>
#include <signal.h>
#include <spawn.h>
#include <sys/wait.h>
#include <unistd.h>

#include <array>
#include <cerrno>
#include <cstring>

#include "absl/strings/escaping.h"
#include "absl/strings/numbers.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_replace.h"
#include "absl/strings/str_split.h"
#include "hub/runs/worker_protocol.h"

namespace fleetprof::hub {
namespace {

using Listener = std::function<void(Reply, const std::string&)>;

absl::StatusOr<pid_t> Spawn(std::vector<std::string> words, int output) {
  words.insert(words.begin(), {"fleetprof", std::string(kWorkerFlag)});
  std::vector<char*> argv(words.size() + 1);
  std::ranges::transform(words, argv.begin(), [](std::string& word) { return word.data(); });
  posix_spawn_file_actions_t actions;
  posix_spawn_file_actions_init(&actions);
  posix_spawn_file_actions_adddup2(&actions, output, STDOUT_FILENO);
  // In a group of its own it is spared the Ctrl-C that the hub is handling.
  posix_spawnattr_t attributes;
  posix_spawnattr_init(&attributes);
  posix_spawnattr_setflags(&attributes, POSIX_SPAWN_SETPGROUP);
  pid_t pid = 0;
  // This is the hub's own program even after an upgrade has replaced its file.
  const int error = posix_spawn(&pid, "/proc/self/exe", &actions, &attributes, argv.data(), environ);
  posix_spawnattr_destroy(&attributes);
  posix_spawn_file_actions_destroy(&actions);
  if (error != 0) return absl::ErrnoToStatus(error, "cannot start a process to read the trace");
  return pid;
}

void ReadReplies(int input, const Listener& listen) {
  std::string pending;
  std::array<char, 4096> block{};
  for (ssize_t size = 0; (size = TEMP_FAILURE_RETRY(read(input, block.data(), block.size()))) > 0;) {
    pending.append(block.data(), static_cast<size_t>(size));
    for (size_t end = 0; (end = pending.find('\n')) != std::string::npos; pending.erase(0, end + 1)) {
      std::string text;
      if (end > 0 && absl::CUnescape(pending.substr(1, end - 1), &text)) listen(static_cast<Reply>(pending[0]), text);
    }
  }
}

// Messages name the files without `folder`, which may be a cache that the user has never heard of.
absl::Status RunWorker(std::vector<std::string> words, const std::filesystem::path& folder, const Listener& listen,
                       const std::stop_token& stop) {
  std::array<int, 2> ends{};
  if (pipe2(ends.data(), O_CLOEXEC) != 0) return absl::ErrnoToStatus(errno, "cannot make a pipe");
  const absl::StatusOr<pid_t> pid = Spawn(std::move(words), ends[1]);
  close(ends[1]);
  std::optional<absl::Status> status;
  if (pid.ok()) {
    const std::stop_callback on_stop(stop, [&] { kill(*pid, SIGKILL); });
    ReadReplies(ends[0], [&](Reply kind, const std::string& given) {
      const std::string text = absl::StrReplaceAll(given, {{folder.native() + "/", ""}});
      if (kind != Reply::kStatus) return listen(kind, text);
      const std::pair<std::string_view, std::string_view> said = absl::StrSplit(text, absl::MaxSplits(' ', 1));
      if (int code = 0; absl::SimpleAtoi(said.first, &code))
        status.emplace(static_cast<absl::StatusCode>(code), said.second);
    });
  }
  close(ends[0]);
  if (!pid.ok()) return pid.status();
  int ending = 0;
  TEMP_FAILURE_RETRY(waitpid(*pid, &ending, 0));
  if (status) return *status;
  if (stop.stop_requested()) return absl::CancelledError("the hub is shutting down");
  if (!WIFSIGNALED(ending))
    return absl::InternalError(absl::StrCat("the reader ended with status ", WEXITSTATUS(ending)));
  return absl::InternalError(WTERMSIG(ending) == SIGKILL
                                 ? "the reader was killed, most likely for lack of memory"
                                 : absl::StrCat("the reader crashed: ", strsignal(WTERMSIG(ending))));
}

}  // namespace

absl::Status IndexInWorker(const Parts& trace, const IndexFiles& out, const IndexProgress& progress,
                           const std::stop_token& stop) {
  std::vector<std::string> words = {std::string(kIndexTask), out.timeline, out.digest};
  words.insert(words.end(), trace.begin(), trace.end());
  const auto listen = [&](Reply kind, const std::string& text) {
    if (kind == Reply::kTimeline) progress.on_timeline();
    if (double share = 0; kind == Reply::kProgress && absl::SimpleAtod(text, &share)) progress.on_read(share);
  };
  return RunWorker(std::move(words), trace.front().parent_path(), listen, stop);
}

absl::StatusOr<std::vector<std::string>> ExportInWorker(const std::vector<Parts>& traces,
                                                        const std::filesystem::path& out, const std::stop_token& stop) {
  std::vector<std::string> words = {std::string(kExportTask), out};
  for (const Parts& parts : traces) {
    if (&parts != traces.data()) words.emplace_back(kNextTrace);
    words.insert(words.end(), parts.begin(), parts.end());
  }
  std::vector<std::string> warnings;
  const auto listen = [&](Reply, const std::string& text) { warnings.push_back(text); };
  absl::Status status = RunWorker(std::move(words), traces.at(0).at(0).parent_path(), listen, stop);
  if (!status.ok()) return status;
  return warnings;
}

}  // namespace fleetprof::hub
