// fleetprof capture: records for a while, and saves the run.
#include "client/capture.h"

#include "absl/strings/str_cat.h"
#include "absl/time/clock.h"
#include "cli/agent_commands.h"
#include "cli/fleet_options.h"
#include "cli/interrupt.h"
#include "cli/results.h"

namespace fleetprof::cli {
namespace {

int Capture(const Arguments& arguments) {
  const absl::StatusOr<FleetRequest> request = ReadFleetRequest(arguments);
  if (!request.ok()) return UsageError("capture", request.status().message());
  if (!arguments.Has("--duration") && !arguments.Has("--steps") && !arguments.Has("--last")) {
    return UsageError("capture", "say how much to record, with --duration 2s, --steps 5 or --last 10s");
  }
  if (request->find.shard.count > 1 && (request->run.empty() || !request->start_at)) {
    return UsageError("capture", "every --shard needs the same --run and --start-at");
  }
  if (request->start_at && arguments.Has("--duration") &&
      *request->start_at + request->session.duration < absl::Now()) {
    return Fail(absl::StrCat("the window is over: --start-at was ",
                             FormatDuration(absl::ToDoubleNanoseconds(absl::Now() - *request->start_at)), " ago."));
  }

  const absl::StatusOr<client::Fleet> fleet = FindFleet(*request);
  if (!fleet.ok()) return Fail(fleet.status());
  const Interrupt interrupt;
  const absl::StatusOr<trace::RunFolder> run = OpenRun(*request, request->run);
  if (!run.ok()) return FailOnLogdir(run.status());

  client::CaptureOptions options{.session = request->session,
                                 .save = request->save,
                                 .finish_now = interrupt.token(),
                                 .start_at = request->start_at,
                                 .shard = request->find.shard,
                                 .timekeeper = fleet->timekeeper};
  const uint32_t steps = options.session.steps;
  if (steps != 0) options.session.duration = request->timeout;
  const std::string length = steps != 0 ? FormatCount(steps, "step") : absl::FormatDuration(options.session.duration);
  options.on_recording = [&](size_t count) {
    if (options.session.from_ring) return;
    ShowProgress(absl::StrCat("Recording ", FormatCount(count, "process", "processes"), " for ", length,
                              ". Ctrl-C stops early and saves."));
  };
  if (request->start_at) {
    ShowProgress(absl::FormatTime("Waiting until %H:%M:%S", *request->start_at, absl::LocalTimeZone()));
  }
  return ReportResults(client::Capture(fleet->processes, options, *run), *request, &*run);
}

}  // namespace

Command CaptureCommand() {
  return {.name = "capture",
          .summary = "Record running processes, and save their traces",
          .details = TargetHelp() +
                     "\nAn address may also be the profiler server of JAX or TensorFlow.\n"
                     "Give --duration, --steps or --last. Steps are awaited for at most --timeout.\n"
                     "Ctrl-C stops early and saves.\n",
          .examples = {"fleetprof capture 127.0.0.1:9012 --duration 2s --logdir logs",
                       "fleetprof capture local --steps 5 --shapes --logdir logs",
                       "fleetprof capture k8s:prod/app=llm --duration 2s --summary-only --logdir logs"},
          .options = ClientOptions(
              /*needs_target=*/true,
              {SessionOptionGroup(),
               {{"--last", "TIME", "Save this much of the past, from the flight recorder"}, StartAtOption()},
               SaveOptionGroup(),
               FetchOptionGroup(),
               FleetOptionGroup(),
               SampleOptionGroup()}),
          .run = Capture};
}

}  // namespace fleetprof::cli
