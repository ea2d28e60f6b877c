// fleetprof capture: records for a while, and saves the run.
#include "client/capture.h"

#include "absl/strings/str_cat.h"
#include "cli/agent_commands.h"
#include "cli/client_options.h"
#include "cli/interrupt.h"
#include "cli/results.h"
#include "client/store/store.h"

namespace fleetprof::cli {
namespace {

int Capture(const Arguments& arguments) {
  const absl::StatusOr<ClientRequest> request = ReadClientRequest(arguments);
  if (!request.ok()) return UsageError("capture", request.status().message());
  if (!arguments.Has("--duration") && !arguments.Has("--steps")) {
    return UsageError("capture", "say how much to record, with --duration 2s or --steps 5");
  }

  ShowProgress("Connecting");
  const std::vector<client::Process> processes = client::FindProcesses(request->targets, request->timeout);
  const Interrupt interrupt;
  const absl::StatusOr<trace::RunFolder> run = client::CreateRun(request->logdir);
  if (!run.ok()) return FailOnLogdir(run.status());

  client::CaptureOptions options{.session = request->session, .save = request->save, .finish_now = interrupt.token()};
  const uint32_t steps = options.session.steps;
  if (steps != 0) options.session.duration = request->timeout;
  const std::string length = steps != 0 ? FormatCount(steps, "step") : absl::FormatDuration(options.session.duration);
  options.on_recording = [&](size_t count) {
    ShowProgress(absl::StrCat("Recording ", FormatCount(count, "process", "processes"), " for ", length,
                              ". Ctrl-C stops early and saves."));
  };
  return ReportResults(client::Capture(processes, options, *run), *request, &*run);
}

}  // namespace

Command CaptureCommand() {
  return {
      .name = "capture",
      .summary = "Record running processes, and save their traces",
      .details = TargetHelp() +
                 "An address may also be the profiler server of JAX or TensorFlow.\n\n"
                 "Give --duration or --steps. Steps are awaited for at most --timeout. Ctrl-C stops early and saves.\n",
      .examples = {"fleetprof capture 127.0.0.1:9012 --duration 2s --logdir logs",
                   "fleetprof capture local --steps 5 --shapes --logdir logs"},
      .options = ClientOptions(/*needs_target=*/true, {SessionOptionGroup(), SaveOptionGroup()}),
      .run = Capture};
}

}  // namespace fleetprof::cli
