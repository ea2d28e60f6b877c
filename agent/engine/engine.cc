// libengine.so's entry point, and the objects that it makes once. None of them is ever destroyed.

#include <cerrno>
#include <chrono>
#include <new>

#include "absl/strings/str_cat.h"
#include "agent/engine/annotations.h"
#include "agent/engine/loader_host.h"
#include "agent/engine/own_session.h"
#include "agent/out_of_memory/status.h"
#include "agent/session/controller.h"
#include "agent/session/whole_run.h"
#include "local/launcher.h"
#include "local/version.h"
#include "trace/run_store.h"

namespace fleetprof::agent {
namespace {

// The program's start waits this long at most, so that its first events are not missed.
constexpr std::chrono::milliseconds kFirstSourceWait(250);

// What a forked child abandons, and makes anew.
struct Process {
  Process(Host& host, Recorder& recorder, const Sources& sources) : core(host, recorder, sources) {}

  Core core;
  Controller controller{core};
  OwnSession own_session{core.host, controller};
  std::unique_ptr<WholeRun> whole_run;
};

// At a fixed address, which spares every event a load.
alignas(Recorder) char recorder_storage[sizeof(Recorder)];
Recorder& TheRecorder() { return *std::launder(reinterpret_cast<Recorder*>(recorder_storage)); }

struct Engine {
  explicit Engine(const abi::LoaderCalls& loader)
      : host(loader),
        sources(MakeSources({TheRecorder(), host, [this](const char* name) { return host.Variable(name); },
                             loader.private_folder()})) {}

  LoaderHost host;
  Sources sources;
  Process* process = new Process(host, TheRecorder(), sources);
  std::string logdir;  // Of FLEETPROF_OUTPUT.
  std::string run;
};

Engine* engine = nullptr;

// Makes a call of the C API, which returns a Status.
template <typename Call>
int Answer(abi::TextSink result, Call call) {
  int code = FLEETPROF_FAILED;
  const auto answer = [&] {
    const absl::Status status = call();
    if (!status.ok()) result(std::string(status.message()).c_str());
    code = ToApiCode(status);
  };
  if (!PrepareToSurvive() || !Survives(answer)) result(kOutOfMemory);
  return code;
}

// For the loader's calls that have nobody to answer to.
template <typename Call>
void OrWarn(const char* warning, Call call) {
  if (!PrepareToSurvive() || !Survives(call)) engine->host.Warn(warning);
}

void StartWholeRun(std::chrono::milliseconds source_wait) {
  absl::StatusOr<std::unique_ptr<WholeRun>> run =
      WholeRun::Start(engine->process->core, engine->logdir, engine->run, source_wait);
  if (!run.ok()) return engine->host.Warn(absl::StrCat("FLEETPROF_OUTPUT is ignored: ", run.status().message(), "."));
  engine->process->whole_run = *std::move(run);
}

void BeginWholeRun(const char* logdir, abi::TextSink run_name) {
  engine->logdir = logdir;
  engine->run = engine->process->core.settings.run;
  if (engine->run.empty()) {
    engine->run =
        local::DefaultRunName([](const char* name) { return engine->host.Variable(name); }, trace::TimestampName);
  }
  run_name(engine->run.c_str());
  StartWholeRun(kFirstSourceWait);
}

void StartFlightRecorder(std::chrono::milliseconds source_wait) {
  const uint64_t bytes = engine->process->core.settings.flight_recorder;
  const absl::Status status = engine->process->controller.SetFlightRecorder({.bytes = bytes}, source_wait);
  if (!status.ok()) engine->host.Warn(absl::StrCat("FLEETPROF_FLIGHT_RECORDER is ignored: ", status.message(), "."));
}

void AtExit() {
  if (const std::shared_ptr<FlightRecorder> flight = engine->process->controller.flight_recorder()) {
    OrWarn("the flight recorder's file is left behind: the process ran out of memory.", [&] { flight->AtExit(); });
  }
  if (engine->process->whole_run == nullptr) return;
  OrWarn("the trace of this run is not saved: the process ran out of memory.", [] {
    const absl::Status status = engine->process->whole_run->Finish();
    if (!status.ok()) engine->host.Warn(absl::StrCat(status.message(), "."));
  });
}

bool AfterFork(bool follow) {
  const SourceSet attached = engine->process->core.runner.attached();
  TheRecorder().ResetAfterFork();
  return PrepareToSurvive() && Survives([&] {
           for (const std::unique_ptr<Source>& source : engine->sources) {
             if (source != nullptr) source->AfterFork();
           }
           engine->process = new Process(engine->host, TheRecorder(), engine->sources);
           if (!follow) return;
           engine->process->core.runner.Inherit(attached);
           if (!engine->logdir.empty()) StartWholeRun({});
           if (engine->process->core.settings.flight_recorder != 0) StartFlightRecorder({});
         });
}

// The moment comes first, so that it is within the window even if that has nothing after it.
[[gnu::noinline]] Range Trigger(std::string_view reason, const fleetprof_arg* args, size_t arg_count) {
  Annotate(TheRecorder(), FLEETPROF_KIND_INSTANT, reason, args, arg_count);
  engine->process->controller.Trigger(reason);
  return {};
}

constexpr abi::EngineCalls kEngineCalls = {
    .events = {.record =
                   [](int kind, const char* name, size_t name_size, const fleetprof_arg* args, size_t arg_count) {
                     if (kind == FLEETPROF_KIND_TRIGGER) [[unlikely]] {
                       return Trigger(NameOrNothing(name, name_size), args, arg_count);
                     }
                     return Annotate(TheRecorder(), kind, NameOrNothing(name, name_size), args, arg_count);
                   },
               .record_scope =
                   [](const char* name, size_t name_size) {
                     return TheRecorder().Begin({SourceId::kAnnotations, EventKind::kScope},
                                                NameOrNothing(name, name_size));
                   },
               .end = [](fleetprof_range range) { TheRecorder().End(range); }},
    .start =
        [](const fleetprof_options* options, abi::TextSink result) {
          return Answer(result, [&] { return engine->process->own_session.Start(*options); });
        },
    .stop = [](abi::TextSink result) { return Answer(result, [] { return engine->process->own_session.Stop(); }); },
    .save =
        [](const char* logdir, abi::TextSink result) {
          return Answer(result, [&] {
            const absl::StatusOr<std::string> folder = engine->process->own_session.Save(logdir);
            if (folder.ok()) result(folder->c_str());
            return folder.status();
          });
        },
    .begin_whole_run =
        [](const char* logdir, abi::TextSink run_name) {
          OrWarn("FLEETPROF_OUTPUT is ignored: the process ran out of memory.",
                 [&] { BeginWholeRun(logdir, run_name); });
        },
    .begin_flight_recorder =
        [] {
          OrWarn("FLEETPROF_FLIGHT_RECORDER is ignored: the process ran out of memory.",
                 [] { StartFlightRecorder(kFirstSourceWait); });
        },
    .at_exit = AtExit,
    .after_fork = AfterFork,
    .control = []() -> void* { return static_cast<Control*>(&engine->process->controller); },
};

}  // namespace
}  // namespace fleetprof::agent

const fleetprof::abi::EngineCalls* fleetprof_open_engine(const char* version,
                                                         const fleetprof::abi::LoaderCalls* loader) {
  namespace agent = fleetprof::agent;
  if (std::string_view(version) != fleetprof::kVersion) return nullptr;
  const auto open = [&] {
    const bool monotonic = fleetprof::local::ReadSettings(loader->variable).monotonic_clock;
    new (agent::recorder_storage)
        agent::Recorder(monotonic ? agent::Clock(agent::MonotonicNanos) : agent::Clock::Best());
    agent::engine = new agent::Engine(*loader);
  };
  if (agent::PrepareToSurvive() && agent::Survives(open)) return &agent::kEngineCalls;
  errno = ENOMEM;
  return nullptr;
}
