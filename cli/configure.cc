// fleetprof configure: turns running processes' flight recorders on or off.
#include "client/configure.h"

#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "cli/agent_commands.h"
#include "cli/fleet_options.h"
#include "cli/results.h"
#include "local/settings.h"
#include "nlohmann/json.hpp"

namespace fleetprof::cli {
namespace {

constexpr char kSize[] = "--flight-recorder";

std::string Describe(const client::FlightRecorderState& state) {
  if (state.bytes == 0) return "the flight recorder is off";
  return absl::StrCat("the flight recorder has ", local::FormatSize(state.bytes), " for ",
                      absl::StrJoin(state.sources, ", "), ", and is complete for the last ",
                      FormatDuration(absl::ToDoubleNanoseconds(state.complete_for)));
}

int Configure(const Arguments& arguments) {
  const absl::StatusOr<FleetRequest> request = ReadFleetRequest(arguments);
  if (!request.ok()) return UsageError("configure", request.status().message());
  std::optional<uint64_t> bytes;
  if (arguments.Has(kSize)) {
    const local::Parsed<uint64_t> size = local::ParseRingSize(arguments.Get(kSize));
    if (!size)
      return UsageError("configure", absl::StrCat(kSize, " ", ShellWord(arguments.Get(kSize)), ": ", size.error));
    bytes = size.value;
  }
  for (const char* option : {"--sources", "--shapes", "--light", "--step-scope"}) {
    if (arguments.Has(option) && bytes.value_or(0) == 0)
      return UsageError("configure", absl::StrCat(option, " needs ", kSize, " SIZE"));
  }
  const absl::StatusOr<client::Fleet> fleet = FindFleet(*request);
  if (!fleet.ok()) return Fail(fleet.status());

  const auto states = client::Configure(fleet->processes, bytes, request->session, request->find.pace);
  nlohmann::ordered_json entries = nlohmann::ordered_json::array();
  size_t failed = 0;
  for (size_t index = 0; index < states.size(); ++index) {
    const client::Process& process = fleet->processes[index];
    const absl::StatusOr<client::FlightRecorderState>& state = states[index];
    nlohmann::ordered_json& entry = entries.emplace_back(ProcessJson(process));
    entry["flight_recorder"] = nullptr;
    if (!state.ok()) {
      ++failed;
      entry["error"] = state.status().message();
      Warn(absl::StrCat(process.name, ": ", state.status().message()));
      continue;
    }
    if (state->bytes != 0) {
      entry["flight_recorder"] = {{"bytes", state->bytes},
                                  {"sources", state->sources},
                                  {"complete_for_ns", absl::ToInt64Nanoseconds(state->complete_for)},
                                  {"notes", state->notes}};
    }
    if (!request->json) PrintLine(absl::StrCat(process.name, ": ", Describe(*state)));
    for (const std::string& note : state->notes) Warn(absl::StrCat(process.name, ": ", note));
  }
  if (request->json) PrintJson({{"processes", entries}});
  return ExitStatus(failed, states.size());
}

}  // namespace

Command ConfigureCommand() {
  std::vector<Option> what = {{kSize, "SIZE", "Keep the newest events in a ring of this size, or `off`"}};
  for (const Option& option : SessionOptionGroup()) {
    if (option.name == "--sources" || option.name == "--shapes" || option.name == "--light" ||
        option.name == "--step-scope")
      what.push_back(option);
  }
  return {.name = "configure",
          .summary = "Turn the flight recorder of running processes on or off",
          .details = TargetHelp() +
                     "\nWithout --flight-recorder it only reports. Other settings than a ring already has empty it.\n",
          .examples = {"fleetprof configure 127.0.0.1:9012 --flight-recorder 64MiB",
                       "fleetprof configure local --flight-recorder off"},
          .options = ClientOptions(/*needs_target=*/true, {what, FleetOptionGroup()}),
          .run = Configure};
}

}  // namespace fleetprof::cli
