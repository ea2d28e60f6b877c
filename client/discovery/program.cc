#include "client/discovery/program.h"

#include <fcntl.h>
#include <poll.h>
#include <signal.h>
#include <spawn.h>
#include <sys/wait.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <cerrno>

#include "absl/cleanup/cleanup.h"
#include "absl/strings/ascii.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_replace.h"
#include "absl/time/clock.h"

namespace fleetprof::client {
namespace {

constexpr size_t kMaxOutputBytes = size_t{256} << 20;
constexpr size_t kMaxComplaintBytes = 600;

// The read ends of its stdout and stderr, and what has come through them.
class Output {
 public:
  ~Output() {
    for (const pollfd& end : ends_) {
      if (end.fd >= 0) close(end.fd);
    }
  }

  // Returns the write end, or -1.
  int Open(size_t stream) {
    std::array<int, 2> ends{-1, -1};
    if (pipe2(ends.data(), O_CLOEXEC) == 0) ends_[stream].fd = ends[0];
    return ends[1];
  }

  // Waits a moment at most. False if nothing came.
  bool Read(int milliseconds) {
    if (poll(ends_.data(), ends_.size(), milliseconds) <= 0) return false;
    for (size_t stream = 0; stream < ends_.size(); ++stream) {
      if (ends_[stream].revents == 0) continue;
      std::array<char, 16384> block{};
      const ssize_t size = TEMP_FAILURE_RETRY(read(ends_[stream].fd, block.data(), block.size()));
      if (size <= 0) close(std::exchange(ends_[stream].fd, -1));
      if (size > 0) texts_[stream].append(block.data(), static_cast<size_t>(size));
    }
    return true;
  }

  bool too_long() const { return texts_[0].size() + texts_[1].size() > kMaxOutputBytes; }
  std::string& text(size_t stream) { return texts_[stream]; }

 private:
  std::array<pollfd, 2> ends_{{{-1, POLLIN}, {-1, POLLIN}}};
  std::array<std::string, 2> texts_;
};

std::vector<char*> Pointers(std::vector<std::string>& texts) {
  std::vector<char*> pointers;
  pointers.reserve(texts.size() + 1);
  for (std::string& text : texts) pointers.push_back(text.data());
  pointers.push_back(nullptr);
  return pointers;
}

// Returns an errno.
int Spawn(const Program& program, Output& output, pid_t& pid) {
  std::vector<std::string> arguments = program.arguments;
  std::vector<std::string> variables;
  for (char** variable = environ; *variable != nullptr; ++variable) {
    const std::string_view text = *variable;
    if (!program.variables.contains(std::string(text.substr(0, text.find('='))))) variables.emplace_back(text);
  }
  for (const auto& [name, value] : program.variables) variables.push_back(absl::StrCat(name, "=", value));

  const int out = output.Open(0);
  const int errors = output.Open(1);
  posix_spawn_file_actions_t actions;
  posix_spawn_file_actions_init(&actions);
  posix_spawnattr_t attributes;
  posix_spawnattr_init(&attributes);
  const absl::Cleanup clean_up = [&] {
    close(out);
    close(errors);
    posix_spawn_file_actions_destroy(&actions);
    posix_spawnattr_destroy(&attributes);
  };
  if (out < 0 || errors < 0) return EMFILE;
  posix_spawn_file_actions_adddup2(&actions, out, STDOUT_FILENO);
  if (!program.interactive) {
    posix_spawn_file_actions_addopen(&actions, STDIN_FILENO, "/dev/null", O_RDONLY, 0);
    posix_spawn_file_actions_adddup2(&actions, errors, STDERR_FILENO);
  }
  sigset_t none;
  sigemptyset(&none);
  posix_spawnattr_setsigmask(&attributes, &none);
  posix_spawnattr_setflags(&attributes, POSIX_SPAWN_SETSIGMASK);
  return posix_spawnp(&pid, arguments[0].c_str(), &actions, &attributes, Pointers(arguments).data(),
                      Pointers(variables).data());
}

}  // namespace

absl::StatusOr<std::string> RunProgram(const Program& program, absl::Duration timeout) {
  const std::string& name = program.arguments.front();
  Output output;
  pid_t pid = 0;
  if (const int error = Spawn(program, output, pid); error != 0) {
    return absl::ErrnoToStatus(error, absl::StrCat("cannot run ", name));
  }
  // It is the exit that counts, since a daemon that the program started may keep the pipes open.
  const absl::Time deadline = absl::Now() + timeout;
  int status = 0;
  while (waitpid(pid, &status, WNOHANG) == 0) {
    if (absl::Now() > deadline || output.too_long()) {
      kill(pid, SIGKILL);
      TEMP_FAILURE_RETRY(waitpid(pid, &status, 0));
      if (output.too_long()) return absl::ResourceExhaustedError(absl::StrCat(name, " wrote without end"));
      return absl::DeadlineExceededError(absl::StrCat(name, " gave no answer within ", absl::FormatDuration(timeout)));
    }
    output.Read(5);
  }
  while (!output.too_long() && output.Read(0)) {
  }
  if (status == 0) return std::move(output.text(0));
  const std::string_view complaint = absl::StripAsciiWhitespace(output.text(1)).substr(0, kMaxComplaintBytes);
  return absl::UnknownError(absl::StrCat(name, WIFEXITED(status) ? " failed with status " : " was killed by signal ",
                                         WIFEXITED(status) ? WEXITSTATUS(status) : WTERMSIG(status),
                                         complaint.empty() ? "" : ": ", absl::StrReplaceAll(complaint, {{"\n", " "}})));
}

}  // namespace fleetprof::client
