#include "cli/doctor/trial_capture.h"

#include <fcntl.h>
#include <signal.h>
#include <spawn.h>
#include <sys/wait.h>
#include <unistd.h>

#include <array>
#include <cerrno>
#include <filesystem>
#include <vector>

#include "absl/cleanup/cleanup.h"
#include "absl/strings/ascii.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_replace.h"
#include "absl/time/clock.h"
#include "client/capture.h"
#include "local/registry.h"

namespace fleetprof::cli {
namespace {

// A program that waits for input, and so ends with this process at the latest.
class Child {
 public:
  Child() = default;
  Child(const Child&) = delete;
  Child& operator=(const Child&) = delete;

  ~Child() {
    if (pid_ > 0 && !ended_) {
      kill(pid_, SIGKILL);
      waitpid(pid_, nullptr, 0);
    }
    if (pid_ > 0) local::Unregister(local::RuntimeFolder(), local::ProcessKey(pid_));
    for (const int fd : {input_[0], input_[1], output_[0], output_[1]}) {
      if (fd >= 0) close(fd);
    }
  }

  absl::Status Start(std::string program, const std::string& agent_path) {
    if (pipe2(input_.data(), O_CLOEXEC) != 0 || pipe2(output_.data(), O_CLOEXEC | O_NONBLOCK) != 0) {
      return absl::ErrnoToStatus(errno, "cannot make a pipe");
    }
    std::string preload = "LD_PRELOAD=" + agent_path;
    std::vector<char*> environment = {preload.data()};
    for (char** entry = environ; *entry != nullptr; ++entry) {
      const std::string_view text = *entry;
      const bool setting = text.starts_with("FLEETPROF_") && !text.starts_with("FLEETPROF_RUNTIME_DIR=");
      if (!setting && !text.starts_with("LD_PRELOAD=")) environment.push_back(*entry);
    }
    environment.push_back(nullptr);
    posix_spawn_file_actions_t actions;
    posix_spawn_file_actions_init(&actions);
    posix_spawn_file_actions_adddup2(&actions, input_[0], STDIN_FILENO);
    posix_spawn_file_actions_adddup2(&actions, output_[1], STDOUT_FILENO);
    posix_spawn_file_actions_adddup2(&actions, output_[1], STDERR_FILENO);
    std::array<char*, 2> argv = {program.data(), nullptr};
    const int error = posix_spawn(&pid_, program.c_str(), &actions, nullptr, argv.data(), environment.data());
    posix_spawn_file_actions_destroy(&actions);
    return absl::ErrnoToStatus(error, "cannot start " + program);
  }

  pid_t pid() const { return pid_; }
  bool HasEnded() { return ended_ = ended_ || waitpid(pid_, nullptr, WNOHANG) != 0; }

  // All that it has printed so far, on one line.
  std::string Complaints() {
    std::array<char, 4096> block{};
    const ssize_t size = read(output_[0], block.data(), block.size());
    if (size > 0) printed_.append(block.data(), static_cast<size_t>(size));
    return absl::StrReplaceAll(absl::StripAsciiWhitespace(printed_), {{"\n", " "}});
  }

 private:
  pid_t pid_ = 0;
  bool ended_ = false;
  std::array<int, 2> input_ = {-1, -1};
  std::array<int, 2> output_ = {-1, -1};
  std::string printed_;
};

absl::Status CaptureChild(Child& child, absl::Duration timeout) {
  const client::Target target{.kind = client::Target::Kind::kPid, .text = "trial_host", .pid = child.pid()};
  const absl::Time give_up = absl::Now() + timeout;
  while (!client::Resolve(target).ok()) {
    if (child.HasEnded()) return absl::InternalError("the trial's program ended when the agent was loaded into it.");
    if (!child.Complaints().empty() || absl::Now() > give_up) {
      return absl::InternalError("no agent started in the trial's program.");
    }
    absl::SleepFor(absl::Milliseconds(2));
  }

  // The runtime folder is the one place known to be writable, even in a pod with a read-only root.
  const std::filesystem::path logdir = absl::StrCat(local::RuntimeFolder(), "/doctor-", local::ProcessKey(getpid()));
  const absl::Cleanup remove_logdir = [&] {
    std::error_code ignored;
    std::filesystem::remove_all(logdir, ignored);
  };
  const absl::StatusOr<trace::RunFolder> run = trace::RunFolder::Create(logdir);
  if (!run.ok()) return run.status();
  const client::CaptureOptions options{.session = {.owner = client::OwnerName(), .duration = absl::Milliseconds(10)}};
  const client::Result result = client::Capture(client::FindProcesses({target}, timeout), options, *run).front();
  if (!result.error.ok()) return result.error;
  if (result.record->parts.empty() || result.record->parts.front().bytes == 0) {
    return absl::InternalError("the agent sent no trace.");
  }
  return absl::OkStatus();
}

}  // namespace

absl::Status TrialCapture(const std::filesystem::path& installation, const std::string& agent_path,
                          absl::Duration timeout) {
  Child child;
  if (absl::Status started = child.Start(installation / "lib/fleetprof/trial_host", agent_path); !started.ok())
    return started;
  const absl::Status captured = CaptureChild(child, timeout);
  const std::string complaints = child.Complaints();
  if (captured.ok() && complaints.empty()) return absl::OkStatus();
  return absl::InternalError(absl::StrCat(captured.ok() ? "the capture worked, but not silently." : captured.message(),
                                          complaints.empty() ? "" : " It printed: ", complaints));
}

}  // namespace fleetprof::cli
