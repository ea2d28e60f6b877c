#include "client/configure.h"

#include <algorithm>

#include "absl/strings/str_cat.h"
#include "client/calls.h"
#include "local/settings.h"
#include "local/trigger_rule.h"

namespace fleetprof::client {
namespace {

struct Errand {
  const std::vector<Process>& processes;
  const FlightRecorderChange& change;
  std::vector<absl::StatusOr<FlightRecorderState>> results;
  size_t next = 0;
};

// Takes one process after another, beside others that do the same.
Task<> Work(Loop& loop, Errand& errand) {
  while (errand.next < errand.processes.size()) {
    const size_t index = errand.next++;
    const Process& process = errand.processes[index];
    if (process.agent) {
      const Calls calls(loop, *process.agent);
      const absl::StatusOr<FlightRecorderState> state = co_await calls.Configure(errand.change);
      errand.results[index] = state;
    } else {
      errand.results[index] = !process.error.ok()
                                  ? process.error
                                  : absl::UnimplementedError("it is XProf's own server, which has no flight recorder");
    }
  }
}

local::Parsed<absl::Duration> ParseTriggerTime(std::string_view text) {
  const local::Parsed<int64_t> time = local::ParseTriggerTime(text);
  return {absl::Nanoseconds(time.value), time.error};
}

}  // namespace

absl::StatusOr<FlightRecorderChange> ParseChange(const ChangeWords& words) {
  FlightRecorderChange change;
  absl::Status status;
  const auto read = [&](const ChangeWord& word, const auto& parse, auto& member) {
    if (!word.text) return;
    auto parsed = parse(*word.text);
    if (!parsed)
      status.Update(absl::InvalidArgumentError(absl::StrCat(word.name, " '", *word.text, "': ", parsed.error)));
    member = std::move(parsed.value);
  };
  read(words.size, local::ParseRingSize, change.bytes);
  read(words.rules, local::SplitTriggerRules, change.rules);
  read(words.before, ParseTriggerTime, change.before);
  read(words.after, ParseTriggerTime, change.after);
  read(words.interval, ParseTriggerTime, change.interval);
  read(words.overhead_limit, local::ParseShare, change.overhead_limit);
  if (!status.ok()) return status;
  return change;
}

std::vector<absl::StatusOr<FlightRecorderState>> Configure(const std::vector<Process>& processes,
                                                           const FlightRecorderChange& change, const Pace& pace) {
  Errand errand{processes, change, std::vector<absl::StatusOr<FlightRecorderState>>(processes.size())};
  Loop loop;
  for (size_t worker = 0; worker < std::min<size_t>(pace.parallel, processes.size()); ++worker)
    loop.Spawn(Work(loop, errand));
  loop.Run();
  return std::move(errand.results);
}

}  // namespace fleetprof::client
