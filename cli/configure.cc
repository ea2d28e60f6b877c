// fleetprof configure: sets running processes' flight recorders and their triggers.
#include "client/configure.h"

#include "absl/strings/str_cat.h"
#include "absl/strings/str_format.h"
#include "absl/strings/str_join.h"
#include "cli/agent_commands.h"
#include "cli/fleet_options.h"
#include "cli/results.h"
#include "local/values.h"
#include "nlohmann/json.hpp"

namespace fleetprof::cli {
namespace {

using absl::StrCat;
using client::FlightRecorderState;
using Json = nlohmann::ordered_json;

constexpr char kSize[] = "--flight-recorder";

absl::StatusOr<client::FlightRecorderChange> ReadChange(const Arguments& arguments, const FleetRequest& request) {
  const auto word = [&](const char* option) {
    return client::ChangeWord{option, arguments.Has(option) ? std::optional(arguments.Get(option)) : std::nullopt};
  };
  client::ChangeWord rules = word("--trigger");
  if (rules.text) rules.text = absl::StrJoin(arguments.All("--trigger"), ",");
  absl::StatusOr<client::FlightRecorderChange> change =
      client::ParseChange({word(kSize), rules, word("--trigger-before"), word("--trigger-after"),
                           word("--trigger-interval"), word("--overhead-limit")});
  if (!change.ok()) return change;
  for (const char* option : {"--sources", "--shapes", "--light", "--step-scope"}) {
    if (arguments.Has(option) && change->bytes.value_or(0) == 0)
      return absl::InvalidArgumentError(StrCat(option, " needs ", kSize, " SIZE"));
  }
  change->what = request.session;
  return change;
}

void Tell(const std::string& name, const FlightRecorderState& state) {
  PrintLine(state.bytes == 0 ? name + ": the flight recorder is off"
                             : StrCat(name, ": the flight recorder has ", local::FormatSize(state.bytes), " for ",
                                      absl::StrJoin(state.sources, ", "), ", and is complete for the last ",
                                      FormatDuration(absl::ToDoubleNanoseconds(state.complete_for))));
  if (!state.triggers) return;
  const client::TriggerState& triggers = *state.triggers;
  if (state.bytes != 0) {
    PrintLine(StrCat(absl::StrFormat("  Overhead:  %.2f%% of CPU time, ", 100 * state.overhead),
                     state.overhead_limit > 0 ? absl::StrFormat("within a limit of %g%%", 100 * state.overhead_limit)
                                              : "with no limit",
                     state.shed.empty() ? "" : ". Left out for its sake: ", absl::StrJoin(state.shed, ", ")));
  }
  if (state.bytes == 0 && triggers.rules.empty() && triggers.fired == 0 && triggers.kept == 0) return;
  PrintLine(StrCat("  Rules:     ", triggers.rules.empty() ? "none" : absl::StrJoin(triggers.rules, ", "),
                   state.bytes == 0 && !triggers.rules.empty() ? ", which need a flight recorder" : ""));
  PrintLine(StrCat("  Snapshots: ", absl::FormatDuration(triggers.before), " before and ",
                   absl::FormatDuration(triggers.after), " after, at most one in ",
                   absl::FormatDuration(triggers.interval)));
  PrintLine(StrCat("  Triggers:  ", FormatCount(triggers.fired), " fired, ", FormatCount(triggers.suppressed),
                   " suppressed. ", FormatCount(triggers.kept, "snapshot"), " kept for `fleetprof watch`, ",
                   FormatCount(triggers.discarded), " discarded"));
}

void AddState(const FlightRecorderState& state, Json& entry) {
  if (state.bytes != 0) {
    entry["flight_recorder"] = {{"bytes", state.bytes},
                                {"sources", state.sources},
                                {"complete_for_ns", absl::ToInt64Nanoseconds(state.complete_for)},
                                {"notes", state.notes},
                                {"overhead", state.overhead},
                                {"shed", state.shed}};
  }
  if (!state.triggers) return;
  const client::TriggerState& triggers = *state.triggers;
  entry["overhead_limit"] = state.overhead_limit;
  entry["triggers"] = {{"rules", triggers.rules},
                       {"before_ns", absl::ToInt64Nanoseconds(triggers.before)},
                       {"after_ns", absl::ToInt64Nanoseconds(triggers.after)},
                       {"interval_ns", absl::ToInt64Nanoseconds(triggers.interval)},
                       {"fired", triggers.fired},
                       {"suppressed", triggers.suppressed},
                       {"discarded", triggers.discarded},
                       {"kept", triggers.kept}};
}

int Configure(const Arguments& arguments) {
  const absl::StatusOr<FleetRequest> request = ReadFleetRequest(arguments);
  if (!request.ok()) return UsageError("configure", request.status().message());
  const absl::StatusOr<client::FlightRecorderChange> change = ReadChange(arguments, *request);
  if (!change.ok()) return UsageError("configure", change.status().message());
  const absl::StatusOr<client::Fleet> fleet = FindFleet(*request);
  if (!fleet.ok()) return Fail(fleet.status());

  const auto states = client::Configure(fleet->processes, *change, request->find.pace);
  Json entries = Json::array();
  size_t failed = 0;
  for (size_t index = 0; index < states.size(); ++index) {
    const client::Process& process = fleet->processes[index];
    const absl::StatusOr<FlightRecorderState>& state = states[index];
    Json& entry = entries.emplace_back(ProcessJson(process));
    for (const char* key : {"flight_recorder", "triggers", "overhead_limit"}) entry[key] = nullptr;
    if (!state.ok()) {
      ++failed;
      entry["error"] = state.status().message();
      Warn(StrCat(process.name, ": ", state.status().message()));
      continue;
    }
    AddState(*state, entry);
    if (!request->json) Tell(process.name, *state);
    for (const std::string& note : state->notes) Warn(StrCat(process.name, ": ", note));
  }
  if (request->json) PrintJson({{"processes", entries}});
  return ExitStatus(failed, states.size());
}

}  // namespace

Command ConfigureCommand() {
  std::vector<Option> what = {{kSize, "SIZE", "Keep the newest events in a ring of this size, or `off`"},
                              {.name = "--trigger",
                               .value = "RULE",
                               .help = "Keep a snapshot after 'NAME>200ms', 'NAME>3x' or 'NAME>30s:open', or `off`",
                               .repeated = true},
                              {"--trigger-before", "TIME", "What a snapshot has before the range"},
                              {"--trigger-after", "TIME", "What it has after the range"},
                              {"--trigger-interval", "TIME", "The least time between triggers"},
                              {"--overhead-limit", "SHARE", "The ring's share of CPU time, such as 2%, or `off`"}};
  for (const Option& option : SessionOptionGroup()) {
    if (option.name == "--sources" || option.name == "--shapes" || option.name == "--light" ||
        option.name == "--step-scope")
      what.push_back(option);
  }
  return {.name = "configure",
          .summary = "Set the flight recorder of running processes, and its triggers",
          .details = TargetHelp() +
                     "\nWhat is not given stays as it is, so with no option it only reports. Rules replace all earlier "
                     "ones.\nAnother size or other sources than a ring already has empty it.\n",
          .examples = {"fleetprof configure 127.0.0.1:9012 --flight-recorder 64MiB",
                       "fleetprof configure k8s:prod/app=llm --trigger 'request>2s' --trigger 'step>30s:open'",
                       "fleetprof configure local --flight-recorder off"},
          .options = ClientOptions(/*needs_target=*/true, {what, FleetOptionGroup()}),
          .run = Configure};
}

}  // namespace fleetprof::cli
