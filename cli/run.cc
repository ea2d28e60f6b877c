// fleetprof run: becomes a program that has the agent in it.
#include <unistd.h>

#include <algorithm>
#include <cerrno>
#include <cstdlib>
#include <cstring>
#include <filesystem>
#include <map>
#include <random>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "absl/strings/str_split.h"
#include "cli/agent_commands.h"
#include "cli/doctor/program.h"
#include "cli/installation.h"
#include "local/credentials.h"
#include "local/launcher.h"
#include "local/settings.h"
#include "trace/run_store.h"

namespace fleetprof::cli {
namespace {

namespace fs = std::filesystem;

// As shells report them.
constexpr int kExitNotExecutable = 126;
constexpr int kExitNotFound = 127;

// An option, and the variable through which it reaches the agent.
struct Setting {
  const char* variable;
  Option option;
  const char* switch_value = "1";
};

std::vector<Setting> AllSettings() {
  return {
      {"FLEETPROF_LISTEN", {"--listen", "ADDR", "Also listen on this TCP address, which workers share"}},
      {"FLEETPROF_TLS_CERT", {"--tls-cert", "FILE", "Serve that address over TLS, with this certificate"}},
      {"FLEETPROF_TLS_KEY", {"--tls-key", "FILE", "Its key (default: in the certificate's file)"}},
      {"FLEETPROF_TLS_CA", {"--tls-ca", "FILE", "Require of clients a certificate from one of these authorities"}},
      {"FLEETPROF_TLS_CLIENTS", {"--tls-clients", "A,B", "Require that it has one of these names"}},
      {"FLEETPROF_TOKEN_FILE", {"--token-file", "FILE", "Require of clients one of the tokens in this file"}},
      {"FLEETPROF_TRUST_LOOPBACK", {"--trust-loopback", "", "Serve 127.0.0.1 and ::1 with no TLS or login, for XProf"}},
      {"FLEETPROF_INSECURE", {"--insecure", "", "Allow an address beyond loopback, without both TLS and a login"}},
      {"FLEETPROF_OUTPUT", {"--output", "DIR", "Record the whole run, and save it in this logdir at exit"}},
      {"FLEETPROF_RUN", {"--run", "NAME", "The run's name in that logdir (default: one that a job's ranks share)"}},
      {"FLEETPROF_FLIGHT_RECORDER", {"--flight-recorder", "SIZE", "Keep the newest events in a ring of this size"}},
      {"FLEETPROF_TRIGGER",
       {.name = "--trigger",
        .value = "RULE",
        .help = "Keep a snapshot of it after 'NAME>200ms', 'NAME>3x' or 'NAME>30s:open'",
        .repeated = true}},
      {"FLEETPROF_TRIGGER_BEFORE", {"--trigger-before", "TIME", "What a snapshot has before the range (default 5s)"}},
      {"FLEETPROF_TRIGGER_AFTER", {"--trigger-after", "TIME", "What it has after the range (default 1s)"}},
      {"FLEETPROF_TRIGGER_INTERVAL", {"--trigger-interval", "TIME", "The least time between triggers (default 30s)"}},
      {"FLEETPROF_OVERHEAD_LIMIT", {"--overhead-limit", "SHARE", "The ring's share of CPU time, or off (default 2%)"}},
      {"FLEETPROF_SOURCES", {"--sources", "A,B", "The sources of a session that names none"}},
      {"FLEETPROF_BUFFER", {"--buffer", "SIZE", "The memory budget of a session that names none (default 256MiB)"}},
      {"FLEETPROF_SHAPES", {"--shapes", "", "Record the shapes of operators' inputs"}},
      {"FLEETPROF_LIGHT", {"--light", "", "Record the work on devices, but not the calls that launch it"}},
      {"FLEETPROF_STEP_SCOPE", {"--step-scope", "NAME", "Make each scope of this name a step"}},
      {"FLEETPROF_JOB", {"--job", "NAME", "The job that the process belongs to (default: the launcher's)"}},
      {"FLEETPROF_LABELS", {"--labels", "K=V,K=V", "Labels for its traces"}},
      {"FLEETPROF_TIME_LIMIT", {"--time-limit", "TIME", "The longest session that a client may have (default 10m)"}},
      {"FLEETPROF_MAX_BUFFER", {"--max-buffer", "SIZE", "The largest budget that a client may ask for (default 4GiB)"}},
      {"FLEETPROF_MAX_REQUEST", {"--max-request", "SIZE", "The largest request (default 256KiB)"}},
      {"FLEETPROF_MAX_CONNECTIONS", {"--max-connections", "N", "The most connections at once (default 128)"}},
      {"FLEETPROF_MAX_CALLS", {"--max-calls", "N", "The most calls at once, each of which has a thread (default 256)"}},
      {"FLEETPROF_KEEP", {"--keep", "TIME", "How long to keep a trace that nobody collects (default 30m)"}},
      {"FLEETPROF_FOLLOW_FORK", {"--no-follow-fork", "", "Start no agent in forked children"}, "0"},
      {"FLEETPROF_RUNTIME_DIR", {"--runtime-dir", "DIR", "Where the agent registers (default: a private folder)"}},
  };
}

// Asks the agent's own reader, so that the two cannot disagree. Returns "" if the value is good.
std::string CheckValue(std::string_view variable, const std::string& value) {
  if (value.empty()) return "it must not be empty";
  const local::Settings settings = local::ReadSettings([&](std::string_view name) {
    return name == variable ? value.c_str() : name == "FLEETPROF_INSECURE" ? "1" : nullptr;
  });
  if (settings.problems.empty()) return "";
  constexpr std::string_view kBeforeCause = " is ignored: ";
  const std::string& problem = settings.problems.front();
  const size_t cause = problem.rfind(kBeforeCause);
  return cause == std::string::npos ? problem : problem.substr(cause + kBeforeCause.size());
}

std::string Variable(const char* name) {
  const char* value = local::GetVariable(name);
  return value != nullptr ? value : "";
}

// The agent reads its files only when somebody connects, which is a bad time to learn of a mistake.
absl::Status CheckFiles(const Arguments& arguments, const local::Access& access) {
  absl::Status status;
  if (arguments.Has("--tls-cert") || (arguments.Has("--tls-key") && !access.tls_cert.empty())) {
    const absl::StatusOr<local::KeyPair> pair = local::ReadKeyPair(access.tls_cert, access.tls_key, /*may_wait=*/false);
    status.Update(pair.ok() ? local::CheckKeyPair(*pair, access.tls_cert, access.tls_key) : pair.status());
  }
  if (arguments.Has("--tls-ca")) {
    const absl::StatusOr<std::string> pem = local::ReadAuthorities(access.tls_ca, /*may_wait=*/false);
    status.Update(pem.ok() ? local::CheckAuthorities(*pem, access.tls_ca) : pem.status());
  }
  if (arguments.Has("--token-file")) status.Update(local::ReadTokens(access.token_file, /*may_wait=*/false).status());
  return status;
}

// Puts the options into the environment. Returns the wrong usage, or "".
std::string ExportOptions(const Arguments& arguments) {
  for (const auto& [variable, option, switch_value] : AllSettings()) {
    if (!arguments.Has(option.name)) continue;
    std::string value = option.value.empty() ? switch_value : arguments.Get(option.name);
    if (option.repeated) value = absl::StrJoin(arguments.All(option.name), ",");
    if (const std::string problem = CheckValue(variable, value); !problem.empty()) {
      return absl::StrCat(option.name, " ", ShellWord(value), ": ", problem);
    }
    if (option.value == "DIR" && value.find("://") != std::string::npos) {
      return absl::StrCat(option.name, " must be a folder, not a URL: an agent never connects to anything");
    }
    if (option.value == "DIR" || option.value == "FILE") {
      // The program may change its working folder.
      std::error_code error;
      if (const fs::path absolute = fs::absolute(value, error); !error) value = absolute;
    }
    setenv(variable, value.c_str(), 1);
  }
  const local::Settings settings = local::ReadSettings();
  if (arguments.Has("--listen") && !settings.listen) {
    return absl::StrCat("--listen ", ShellWord(arguments.Get("--listen")), ": ", settings.why_not_listening);
  }
  if (arguments.Has("--trigger") && !settings.trigger.rules.empty() && settings.flight_recorder == 0) {
    return "--trigger needs a ring to watch. Add --flight-recorder 64MiB";
  }
  if (arguments.Has("--buffer") && local::ParseSize(arguments.Get("--buffer")).value > settings.limits.max_buffer) {
    return "--buffer is larger than --max-buffer";
  }
  return std::string(CheckFiles(arguments, settings.access).message());
}

// Tries a run of its own, because removing the real one could pull it from under another rank.
absl::Status CheckOutput(const std::string& logdir) {
  const absl::StatusOr<trace::RunFolder> run =
      trace::RunFolder::Join(logdir, absl::StrCat("0-check-", getpid(), "-", std::random_device()()));
  if (run.ok()) run->RemoveIfEmpty();
  return run.status();
}

// The user's entries stay first: a sanitizer's runtime must be, and their modules should win over ours.
void AppendToVariable(const char* name, const std::string& entry) {
  const std::string value = Variable(name);
  const std::vector<std::string> entries = absl::StrSplit(value, ':');
  if (std::ranges::find(entries, entry) != entries.end()) return;
  setenv(name, (value.empty() ? entry : absl::StrCat(value, ":", entry)).c_str(), 1);
}

void ExportAgent(const std::string& program) {
  if (const std::optional<Obstacle> obstacle = InspectProgram(program).value_or(std::nullopt);
      obstacle && obstacle->is_fatal) {
    return Warn(absl::StrCat(ShellWord(program), " ", obstacle->text, " Running without the agent."));
  }
  const absl::StatusOr<std::string> agent = PreloadableAgent();
  // The program matters more than its profile.
  if (!agent.ok()) return Warn(absl::StrCat(agent.status().message(), " Running without it."));
  AppendToVariable("LD_PRELOAD", *agent);
  const fs::path modules = fs::path(*agent).parent_path().parent_path() / "python";
  if (access((modules / "fleetprof").c_str(), F_OK) == 0) AppendToVariable("PYTHONPATH", modules);
}

int Exec(std::vector<std::string> command) {
  std::vector<char*> argv;
  argv.reserve(command.size() + 1);
  for (std::string& word : command) argv.push_back(word.data());
  argv.push_back(nullptr);
  execvp(argv.front(), argv.data());
  const int error = errno;
  const bool missing = error == ENOENT || error == ENOTDIR;
  Warn(absl::StrCat("cannot run ", ShellWord(command.front()), ": ", std::strerror(error), ". ",
                    missing ? "Check its spelling and PATH." : "Check that it is a program, and may be executed."));
  return missing ? kExitNotFound : kExitNotExecutable;
}

int Run(const Arguments& arguments) {
  if (const std::string problem = ExportOptions(arguments); !problem.empty()) return UsageError("run", problem);
  if (arguments.Has("--output")) {
    if (const absl::Status writable = CheckOutput(Variable("FLEETPROF_OUTPUT")); !writable.ok()) {
      return Fail(absl::StrCat(writable.message(), ". Choose another --output."));
    }
    if (Variable("FLEETPROF_RUN").empty()) {
      setenv("FLEETPROF_RUN", local::DefaultRunName(local::GetVariable, trace::TimestampName).c_str(), 1);
    }
    setenv("FLEETPROF_OUTPUT_PID", absl::StrCat(getpid()).c_str(), 1);
  }
  ExportAgent(arguments.All("COMMAND").front());
  return Exec(arguments.All("COMMAND"));
}

}  // namespace

Command RunCommand() {
  Command command{.name = "run",
                  .summary = "Run a program with the agent in it",
                  .details =
                      "The program replaces this command, so it keeps the pid, the signals and the exit status. Its "
                      "children get the\n"
                      "agent too. Each option is also a variable, such as FLEETPROF_LISTEN, for use with LD_PRELOAD.\n",
                  .examples = {"fleetprof run --listen 127.0.0.1:9012 -- python serve.py",
                               "mpirun -n 4 fleetprof run --output logs -- python train.py"},
                  .trailing = "COMMAND",
                  .run = Run};
  for (const Setting& setting : AllSettings()) command.options.push_back(setting.option);
  return command;
}

}  // namespace fleetprof::cli
