#include "agent/loader/agent.h"

#include <cxxabi.h>
#include <pthread.h>
#include <sys/auxv.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <cerrno>
#include <chrono>
#include <climits>
#include <cstdlib>
#include <cstring>
#include <mutex>
#include <new>
#include <string_view>
#include <utility>

#include "agent/loader/doorman.h"
#include "agent/loader/environment.h"
#include "agent/loader/injection.h"
#include "agent/loader/libraries.h"
#include "agent/loader/switches.h"
#include "agent/loader/threads.h"
#include "agent/out_of_memory/survive.h"
#include "agent/own_stack/own_stack.h"
#include "local/registry.h"
#include "local/version.h"

namespace fleetprof::loader {
namespace {

using fleetprof::agent::kOutOfMemory;
using fleetprof::agent::PrepareToSurvive;
using fleetprof::agent::Survives;

// Programs that have nothing to profile, and that a thread or a descriptor of ours would disturb. Their children do
// get an agent.
constexpr std::array<std::string_view, 25> kLeftAlone = {
    "sh",     "ash",     "bash", "busybox", "csh",     "dash",    "fish",     "ksh",  "mksh",
    "tcsh",   "zsh",     "env",  "unshare", "nsenter", "setpriv", "bwrap",    "runc", "crun",
    "podman", "buildah", "ip",   "su",      "sudo",    "runuser", "fleetprof"};

constexpr std::chrono::seconds kLongestForkWait(5);
constexpr size_t kMaxLabels = 256;
constexpr size_t kMaxLabelBytes = 1024;
constexpr char kLabelsDropped[] = "fleetprof_labels_dropped";

// What a forked child leaves behind, and makes anew. Never destroyed.
struct Process {
  const pid_t pid = getpid();
  Variables variables;
  std::string folder;  // Empty unless it is registered.
  std::string key = local::ProcessKey(getpid());
  Doorman* doorman = nullptr;
  bool has_told_of_no_service = false;
};

// What a forked child keeps. Never destroyed.
struct Agent {
  Process* process = new Process;
  local::Settings settings;
  const std::string private_folder = PrivateFolder();
  bool is_serving = false;
  std::atomic<const abi::EngineCalls*> engine = nullptr;
  int service_copies = 0;

  // Held while a library loads, and by fork. A child of a fork that could not get it has no agent.
  std::timed_mutex fork_gate;
  std::atomic<pthread_t> gate_held_by_fork = 0;
  bool is_broken = false;

  std::mutex labels_mutex;
  std::map<std::string, std::string> labels;
  bool has_dropped_labels = false;
};

Agent* agent = nullptr;

void RunErrand(const std::function<void()>& errand) {
  Doorman* const doorman = agent->process->doorman;
  return doorman != nullptr ? doorman->RunErrand(errand) : errand();
}

constexpr abi::LoaderCalls kLoaderCalls = {
    .start_thread =
        [](const char* name, void (*body)(void*), void* argument) {
          bool started = false;
          const auto start = [&] { started = StartThread(name, [=] { body(argument); }); };
          RunErrand(std::cref(start));  // A copy would need memory.
          return started;
        },
    .take_private_descriptors = [] { TakePrivateDescriptors({}); },
    .at_exit = [](void (*handler)(void*), void* argument) { __cxxabiv1::__cxa_atexit(handler, argument, nullptr); },
    .lock_fork = [] { agent->fork_gate.lock(); },
    .unlock_fork = [] { agent->fork_gate.unlock(); },
    .set_annotating = SetAnnotating,
    .set_session_active = [](bool active) { session_active.store(active); },
    .labels =
        [](abi::TextSink sink) {
          const std::lock_guard lock(agent->labels_mutex);
          for (const auto& [key, value] : agent->labels) {
            sink(key.c_str());
            sink(value.c_str());
          }
          if (!agent->has_dropped_labels) return;
          sink(kLabelsDropped);
          sink("true");
        },
    .variable = [](const char* name) { return agent->process->variables.Get(name); },
    .runtime_folder = [] { return agent->process->folder.c_str(); },
    .private_folder = [] { return agent->private_folder.c_str(); },
    .key = [] { return agent->process->key.c_str(); },
    .warn = [](const char* message) { RunErrand([&] { Warn(message); }); },
};

// Why a library's entry point has returned null.
std::string ExplainRefusal(const char* library) {
  if (errno == ENOMEM) return kOutOfMemory;
  return "the " + std::string(library) + " in " + agent->private_folder + " is not of version " + kVersion +
         ", like the libfleetprof.so that this process loaded";
}

// An error with no value may pass: a dlopen that fails leaves nothing behind. Copies for a child are loaded one by one.
local::Parsed<std::optional<abi::Serve>> LoadService() {
  const local::Parsed<const abi::EngineCalls*> engine = Engine();
  if (!engine) return {.error = engine.error};
  const Process& process = *agent->process;
  const abi::ServiceSetup setup{.control = engine.value->control(),
                                .runtime_folder = process.folder.c_str(),
                                .key = process.key.c_str(),
                                .listen = agent->settings.listen ? agent->settings.listen->text.c_str() : "",
                                .warn = kLoaderCalls.warn};
  const std::lock_guard no_fork(agent->fork_gate);
  const local::Parsed<void*> entry =
      LoadPrivate(agent->private_folder, "libservice.so", "fleetprof_open_service", agent->service_copies);
  if (!entry && agent->service_copies == 0) return {.error = entry.error};
  ++agent->service_copies;
  if (!entry) return {nullptr, entry.error};
  errno = 0;
  const abi::Serve serve = reinterpret_cast<abi::OpenService*>(entry.value)(kVersion, &setup);
  return {serve, serve != nullptr ? "" : ExplainRefusal("service")};
}

std::optional<abi::Serve> OpenService() {
  const local::Parsed<std::optional<abi::Serve>> service = LoadService();
  if (!service && !std::exchange(agent->process->has_told_of_no_service, true))
    kLoaderCalls.warn(("cannot answer a client: " + service.error + ". The program runs on.").c_str());
  return service.value;
}

void OpenDoors(const Listeners::Complain& complain) {
  Process& process = *agent->process;
  process.folder = local::RuntimeFolder();
  if (const std::string problem = local::PrepareRuntimeFolder(process.folder); !problem.empty()) {
    complain("cannot register in " + process.folder + ": " + problem +
             ". Set FLEETPROF_RUNTIME_DIR to another folder.");
    process.folder.clear();
  }
  // Processes that are killed, or that end by _exit, leave their files. Listing removes them.
  if (process.pid % 64 == 0) local::ListAgents(process.folder);
  process.doorman = new Doorman(Listeners(process.folder, process.key, agent->settings.listen), OpenService);
  process.doorman->Start(complain);
}

// Children may have another working folder, and must write to the same run.
void ExportAbsolute(const char* name) {
  Variables& variables = agent->process->variables;
  const char* const path = variables.Get(name);
  std::array<char, PATH_MAX> here{};
  if (path != nullptr && *path != '\0' && *path != '/' && getcwd(here.data(), here.size()) != nullptr) {
    variables.Export(name, std::string(here.data()) + "/" + path);
  }
}

void BeginWholeRun() {
  Variables& variables = agent->process->variables;
  const local::Parsed<const abi::EngineCalls*> engine = Engine();
  if (!engine) return WarnOnce(variables, "FLEETPROF_OUTPUT is ignored: " + engine.error + ".");
  std::string run;
  auto take = [&](const char* text) { Survives([&] { run = text; }); };
  engine.value->begin_whole_run(variables.Get("FLEETPROF_OUTPUT"), abi::TextSink::Of(take));
  // Not in our own copy, which the engine's threads are reading by now.
  Variables().Export("FLEETPROF_RUN", run);
}

void BeforeFork() {
  const int error = errno;
  if (agent->fork_gate.try_lock_for(kLongestForkWait)) agent->gate_held_by_fork.store(pthread_self());
  agent->labels_mutex.lock();
  errno = error;
}

void AfterForkInParent() {
  agent->labels_mutex.unlock();
  if (pthread_t self = pthread_self(); agent->gate_held_by_fork.compare_exchange_strong(self, 0))
    agent->fork_gate.unlock();
}

void AfterForkInChild() {
  const int error = errno;
  agent->is_broken |= agent->gate_held_by_fork.exchange(0) != pthread_self();
  new (&agent->fork_gate) std::timed_mutex;
  new (&agent->labels_mutex) std::mutex;
  fleetprof::agent::ForgetStacksAfterFork();
  SetAnnotating(false);
  session_active.store(false);
  if (agent->process->doorman != nullptr) agent->process->doorman->CloseInChild();
  const bool was_serving = std::exchange(agent->is_serving, false);
  const bool follows = was_serving && agent->settings.follow_fork && !agent->is_broken;
  // The parent has said what is wrong with the configuration. The engine must be ready before a client can reach it.
  const abi::EngineCalls* const engine = agent->engine.load();
  const std::lock_guard no_service_yet(agent->fork_gate);
  agent->process->doorman = nullptr;
  const bool is_renewed = PrepareToSurvive() && Survives([&] {
                            agent->process = new Process;
                            if (follows) OpenDoors([](const std::string&) {});
                          });
  const bool has_memory = (engine == nullptr || engine->after_fork(follows && is_renewed)) && is_renewed;
  agent->is_serving = follows && has_memory;
  if (follows) EndWithApplicationThreads();
  if (!has_memory) {
    agent->is_broken = true;
    agent->engine.store(nullptr);
    if (follows) Warn("the agent is off in a forked child: the process ran out of memory.");
  }
  errno = error;
}

bool IsLeftAlone() {
  std::array<char, PATH_MAX> path{};
  if (readlink("/proc/self/exe", path.data(), path.size() - 1) <= 0) return false;
  const std::string_view program = path.data();
  return std::ranges::find(kLeftAlone, program.substr(program.rfind('/') + 1)) != kLeftAlone.end();
}

void Start() {
  // The allocator is set up by now, so its fork handlers are older than ours, and ours may allocate.
  agent = new Agent;
  pthread_atfork(BeforeFork, AfterForkInParent, AfterForkInChild);
  // Whoever starts a setuid program must not choose where it listens or writes.
  if (getauxval(AT_SECURE) != 0) {
    agent->is_broken = true;
    return;
  }
  Variables& variables = agent->process->variables;
  for (const char* path : {"FLEETPROF_OUTPUT", "FLEETPROF_RUNTIME_DIR", "FLEETPROF_TLS_CERT", "FLEETPROF_TLS_KEY",
                           "FLEETPROF_TLS_CA", "FLEETPROF_TOKEN_FILE"}) {
    ExportAbsolute(path);
  }
  agent->settings = local::ReadSettings([&](const char* name) { return variables.Get(name); });
  agent->labels = agent->settings.labels;
  for (const std::string& problem : agent->settings.problems) WarnOnce(variables, problem);
  agent->is_serving = !IsLeftAlone();
  if (!agent->is_serving) return;
  Inject(agent->settings, agent->private_folder, variables);
  const char* const preload = variables.Get("LD_PRELOAD");
  // A program that loads the agent by itself wants a trace, even an empty one. Under LD_PRELOAD it may be any tool.
  if (!agent->settings.output.empty() && agent->settings.output_pid == 0 &&
      (preload == nullptr || std::strstr(preload, "libfleetprof") == nullptr)) {
    variables.Export("FLEETPROF_OUTPUT_PID", std::to_string(getpid()));
  }
  if (syscall(SYS_gettid) == getpid()) EndWithApplicationThreads();
  {
    // Until the variables stop changing, the engine must not read them.
    const std::lock_guard no_service_yet(agent->fork_gate);
    OpenDoors([&](const std::string& message) { WarnOnce(variables, message); });
  }
  if (!agent->settings.output.empty()) BeginWholeRun();
  if (agent->settings.flight_recorder == 0) return;
  const local::Parsed<const abi::EngineCalls*> engine = Engine();
  // Not in our own copy of the variables, which the engine's threads may be reading by now.
  if (Variables own; !engine) return WarnOnce(own, "FLEETPROF_FLIGHT_RECORDER is ignored: " + engine.error + ".");
  engine.value->begin_flight_recorder();
}

}  // namespace

void StartAgent() {
  static constinit std::atomic<bool> started = false;
  // Not a once: calls come from the constructor, or from earlier constructors on the same thread.
  if (started.exchange(true)) return;
  const int error = errno;
  if (!PrepareToSurvive() || !Survives(Start)) Warn("the agent could not start: the process ran out of memory.");
  errno = error;
}

void FinishAgent() {
  // A child of vfork or of a raw clone has run no fork handler, and owns none of this.
  if (agent == nullptr || agent->process->pid != getpid()) return;
  if (const abi::EngineCalls* const engine = agent->engine.load()) engine->at_exit();
  // Whoever lists the agents removes what is left.
  if (!agent->process->folder.empty() && PrepareToSurvive())
    Survives([] { local::Unregister(agent->process->folder, agent->process->key); });
}

local::Parsed<const abi::EngineCalls*> Engine() {
  if (agent == nullptr) return {.error = kOutOfMemory};
  const std::lock_guard no_fork(agent->fork_gate);
  if (agent->is_broken) {
    return {
        .error =
            "the agent is off in a setuid program, and in a child that was forked while it loaded or had no memory"};
  }
  if (const abi::EngineCalls* const engine = agent->engine.load()) return {engine};
  const local::Parsed<void*> entry = LoadPrivate(agent->private_folder, "libengine.so", "fleetprof_open_engine");
  if (!entry) return {.error = entry.error};
  errno = 0;
  const abi::EngineCalls* const engine = reinterpret_cast<abi::OpenEngine*>(entry.value)(kVersion, &kLoaderCalls);
  if (engine == nullptr) return {.error = ExplainRefusal("engine")};
  event_calls.store(&engine->events);
  agent->engine.store(engine);
  return {engine};
}

void SetLabel(const char* key, const char* value) {
  if (agent == nullptr || key == nullptr || *key == '\0') return;
  const std::lock_guard lock(agent->labels_mutex);
  const auto set = [&] {
    const std::string name(key, strnlen(key, kMaxLabelBytes));
    if (value == nullptr) {
      agent->labels.erase(name);
    } else if (agent->labels.size() < kMaxLabels || agent->labels.contains(name)) {
      agent->labels.insert_or_assign(name, std::string(value, strnlen(value, kMaxLabelBytes)));
    } else {
      agent->labels[kLabelsDropped] = "true";
    }
  };
  if (!PrepareToSurvive() || !Survives(set)) agent->has_dropped_labels = true;
}

}  // namespace fleetprof::loader
