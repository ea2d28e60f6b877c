// fleetprof watch: saves each incident of a fleet as one run, as it happens.
#include <cstdio>
#include <map>

#include "absl/strings/numbers.h"
#include "absl/strings/str_cat.h"
#include "absl/time/clock.h"
#include "cli/agent_commands.h"
#include "cli/fleet_options.h"
#include "cli/interrupt.h"
#include "cli/results.h"
#include "client/store/locate.h"
#include "client/watch/finding.h"
#include "client/watch/watcher.h"
#include "local/values.h"
#include "nlohmann/json.hpp"
#include "trace/analysis/delays.h"
#include "trace/read/read.h"

namespace fleetprof::cli {
namespace {

using absl::StrCat;
using client::Incident;
using client::WatchStatus;
using Json = nlohmann::ordered_json;

constexpr size_t kTriggersShown = 8;  // Of a storm.
constexpr size_t kProblemsShown = 8;

absl::StatusOr<client::IncidentFinding> Explain(const std::string& location) {
  const absl::StatusOr<trace::RunFiles> run = client::FetchNewestRun(location);
  if (!run.ok()) return run.status();
  std::vector<trace::Stalls> stalls;
  for (const trace::TraceFiles& files : run->traces) {
    trace::Trace trace;
    if (absl::Status read = trace::ReadTrace(files, {}, trace); !read.ok()) return read;
    for (const trace::Process& process : trace.processes) stalls.push_back(trace::FindStalls(trace.symbols, process));
  }
  return client::MakeFinding(stalls);
}

// Each event is flushed, since the reader may be a pipe.
class Teller {
 public:
  Teller(bool json, const client::Store& store) : json_(json), store_(store) {}

  void Status(const WatchStatus& now) {
    const std::optional<WatchStatus> before = std::exchange(status_, now);
    if (json_) {
      return Emit("status", {{"watched", now.watched},
                             {"with_ring", now.with_ring},
                             {"with_rules", now.with_rules},
                             {"unreachable", now.unreachable},
                             {"fired", now.fired},
                             {"suppressed", now.suppressed},
                             {"discarded", now.discarded}});
    }
    if (!before || Describe(*before) != Describe(now)) Say(Describe(now));
    if (const uint64_t more = now.suppressed - (before ? before->suppressed : 0); more > 0) {
      Say(StrCat(FormatCount(more, "trigger was", "triggers were"), " suppressed, too soon after another (",
                 FormatCount(now.suppressed), " in all)."));
    }
    if (const uint64_t more = now.discarded - (before ? before->discarded : 0); more > 0) {
      Say(StrCat(FormatCount(more, "snapshot was", "snapshots were"), " discarded before anyone collected them (",
                 FormatCount(now.discarded), " in all)."));
    }
  }

  void Trouble(std::string_view message) const { json_ ? Emit("trouble", {{"message", message}}) : Warn(message); }

  void Trigger(const client::Alarm& alarm, size_t place) const {
    if (json_) return Emit("trigger", ToJson(alarm));
    if (place == kTriggersShown + 1) Say("More triggers are firing.");
    if (place > kTriggersShown) return;
    const absl::Duration age = absl::Now() - absl::FromUnixNanos(alarm.trigger.end_unix_ns);
    Say(StrCat(client::DescribeIdentity(alarm.process), ": ", trace::DescribeTrigger(alarm.trigger),
               age > absl::Seconds(2) ? StrCat(", ", FormatDuration(absl::ToDoubleNanoseconds(age)), " ago") : "",
               "."));
  }

  void Saved(const client::IncidentNews& news) const {
    const Incident& incident = news.incident;
    const std::string path = store_.Location(client::RunPath(incident.run));
    if (json_) {
      Json fields = ToJson(incident);
      fields["path"] = path;
      fields["delays"] = news.finding.ok() ? Json::parse(news.finding->delays, nullptr, false) : Json::array();
      fields["delays_error"] = news.finding.ok() ? Json() : Json(news.finding.status().message());
      return Emit(news.is_first ? "incident" : "update", fields);
    }
    Say(StrCat(news.is_first ? "Incident in " : "More of an incident in ", incident.group.Name(), ": ",
               FormatCount(incident.alarms.size(), "trigger"), ", and ", FormatCount(incident.traces, "trace"), " of ",
               FormatDuration(static_cast<double>(incident.until_unix_ns - incident.from_unix_ns)), "."));
    Continue(news.finding.ok() ? news.finding->text : StrCat("No finding: ", news.finding.status().message(), "."));
    if (news.finding.ok()) Continue(news.finding->evidence);
    const size_t shown = std::min(incident.problems.size(), kProblemsShown);
    for (size_t i = 0; i < shown; ++i) Continue("Missing: " + incident.problems[i]);
    if (incident.problems.size() > shown) Continue(StrCat("Missing: ", incident.problems.size() - shown, " more."));
    Continue(StrCat("Saved ", news.is_ours ? "" : StrCat("by ", incident.owner, " "), "in ", path));
  }

 private:
  static std::string Describe(const WatchStatus& status) {
    if (status.watched == 0) return "No process can be watched now. Waiting for one.";
    std::string text = StrCat("Watching ", FormatCount(status.watched, "process", "processes"));
    if (status.unreachable > 0)
      absl::StrAppend(&text, ", with ", FormatCount(status.unreachable), " more out of reach");
    if (status.with_ring == 0) return text + ". None has a flight recorder: see `fleetprof configure --help`.";
    if (status.with_ring < status.watched)
      absl::StrAppend(&text, ", ", FormatCount(status.with_ring), " with a flight recorder");
    return text + (status.with_rules == 0 ? ". None has a rule, so only calls and crashes trigger." : ".");
  }

  static void Say(std::string_view line) {
    PrintLine(StrCat(absl::FormatTime("%H:%M:%S  ", absl::Now(), absl::LocalTimeZone()), line));
    std::fflush(stdout);
  }

  static void Continue(std::string_view line) {
    PrintLine(StrCat("            ", line));
    std::fflush(stdout);
  }

  static void Emit(std::string_view event, const Json& fields) {
    Json line = {{"event", event}, {"unix_ns", absl::ToUnixNanos(absl::Now())}};
    line.update(fields);
    Print(line.dump(-1, ' ', /*ensure_ascii=*/true, Json::error_handler_t::replace) + "\n");
    std::fflush(stdout);
  }

  const bool json_;
  const client::Store& store_;
  std::optional<WatchStatus> status_;
};

int Watch(const Arguments& arguments) {
  const absl::StatusOr<FleetRequest> request = ReadFleetRequest(arguments);
  if (!request.ok()) return UsageError("watch", request.status().message());
  if (const absl::Status last = CheckTargetsLast(arguments); !last.ok()) return UsageError("watch", last.message());
  client::WatchOptions options = {.lookout = {.targets = arguments.All("TARGET"), .find = request->find},
                                  .save = request->save,
                                  .owner = client::OwnerName()};
  options.save.on_progress = nullptr;
  if (arguments.Has("--count") &&
      (!absl::SimpleAtoi(arguments.Get("--count"), &options.most_incidents) || options.most_incidents == 0))
    return UsageError("watch",
                      StrCat("--count ", ShellWord(arguments.Get("--count")), ": not a whole number above zero"));
  const local::Parsed<int64_t> refresh = local::ParseDuration(arguments.Get("--refresh", "10s"));
  if (!refresh || refresh.value == 0) {
    return UsageError("watch", StrCat("--refresh ", ShellWord(arguments.Get("--refresh")), ": ",
                                      refresh ? "it must be above zero" : refresh.error));
  }
  options.lookout.refresh = absl::Nanoseconds(refresh.value);
  const absl::StatusOr<std::shared_ptr<client::Store>> store = client::OpenStore(request->logdir);
  if (!store.ok()) return FailOnLogdir(store.status());
  if (const absl::Status usable = client::CheckLogdir(**store); !usable.ok()) return FailOnLogdir(usable);
  options.store = *store;

  Teller teller(request->json, **store);
  std::map<std::string, Incident::State> states;
  options.lookout.on_trouble = [&](const std::string& trouble) { teller.Trouble(trouble); };
  options.lookout.on_status = [&](const WatchStatus& status) { teller.Status(status); };
  options.on_fault = [&](const absl::Status& fault) { teller.Trouble(fault.message()); };
  options.on_trigger = [&](const client::Alarm& alarm, size_t place) { teller.Trigger(alarm, place); };
  options.explain = [&](const Incident& incident) {
    return Explain((*store)->Location(client::RunPath(incident.run)));
  };
  options.on_incident = [&](const client::IncidentNews& news) {
    teller.Saved(news);
    if (arguments.Has("--count")) states[news.incident.run] = news.incident.state;
  };
  const Interrupt interrupt;
  if (const size_t left = client::Watch(options, interrupt.token()); left > 0) {
    teller.Trouble(
        StrCat(FormatCount(left, "snapshot is", "snapshots are"), " not saved. The next watcher gets them."));
    return kExitPartial;
  }
  const auto count = [&](Incident::State state) {
    return static_cast<size_t>(std::ranges::count_if(states, [&](const auto& one) { return one.second == state; }));
  };
  if (count(Incident::State::kSaved) == states.size()) return kExitDone;
  return count(Incident::State::kFailed) == states.size() ? kExitFailed : kExitPartial;
}

}  // namespace

Command WatchCommand() {
  std::vector<Option> own = {{"--count", "N", "End after this many incidents"},
                             {"--refresh", "TIME", "How often to look for new processes (default 10s)"}};
  std::ranges::copy_if(FetchOptionGroup(), std::back_inserter(own),
                       [](const Option& option) { return option.name == "--bandwidth"; });
  // A shard would not hear of the triggers in the others.
  std::ranges::copy_if(FleetOptionGroup(), std::back_inserter(own),
                       [](const Option& option) { return option.name != "--shard"; });
  return {.name = "watch",
          .summary = "Wait for triggers, and save the same moment from every peer of the job",
          .details = TargetHelp() +
                     "\nThe processes need a flight recorder, and rules or calls that trigger: see `fleetprof run` and "
                     "`configure`.\nIt first collects the snapshots that they have kept. With --json it prints one "
                     "object on each line.\nCtrl-C saves what has fired, and ends it.\n",
          .examples = {"fleetprof watch k8s:prod/app=llm --logdir logs",
                       "fleetprof watch local --logdir logs --count 1 --json"},
          .options = ClientOptions(/*needs_target=*/true, {SaveOptionGroup(), own}),
          .run = Watch};
}

}  // namespace fleetprof::cli
