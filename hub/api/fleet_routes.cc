#include "hub/api/fleet_routes.h"

#include <algorithm>
#include <set>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "absl/time/clock.h"
#include "client/configure.h"
#include "hub/hashing.h"
#include "hub/runs/catalog.h"
#include "local/values.h"

namespace fleetprof::hub {
namespace {

constexpr absl::Duration kLongestCapture = absl::Hours(1);

bool IsDeviceSource(std::string_view name) {
  return std::ranges::count(std::array{"annotations", "torch", "python", "threads", "nvtx"}, name) == 0;
}

// Without what changes all the time, so that the fleet's revision does not.
Json DescribeRecorder(const client::FlightRecorderState& state) {
  if (!state.triggers) return nullptr;
  const client::TriggerState& triggers = *state.triggers;
  return Json::Object({{"bytes", state.bytes},
                       {"overhead_limit", state.overhead_limit},
                       {"shed", state.shed},
                       {"rules", triggers.rules},
                       {"before_ns", absl::ToInt64Nanoseconds(triggers.before)},
                       {"after_ns", absl::ToInt64Nanoseconds(triggers.after)},
                       {"interval_ns", absl::ToInt64Nanoseconds(triggers.interval)},
                       {"fired", triggers.fired},
                       {"suppressed", triggers.suppressed},
                       {"discarded", triggers.discarded}});
}

Json DescribeProcess(const client::Process& process) {
  const trace::Identity& identity = process.status.identity;
  std::vector<std::string> sources;
  std::map<std::string, std::string> devices;
  for (const client::SourceStatus& source : process.status.sources) {
    if (!source.available) continue;
    sources.push_back(source.name);
    if (IsDeviceSource(source.name)) devices[source.name] = source.detail;
  }
  const std::string_view detail = !process.error.ok()      ? process.error.message()
                                  : process.status.session ? std::string_view(process.status.session->owner)
                                                           : "";
  return Json::Object({{"id", IdOf(process)},
                       {"name", process.name},
                       {"host", identity.host},
                       {"pid", process.agent ? Json(identity.pid) : Json()},
                       {"rank", identity.rank},
                       {"job", identity.job},
                       {"command", process.xprof_server ? "XProf server" : identity.command},
                       {"labels", process.agent ? identity.labels : process.labels},
                       {"sources", sources},
                       {"devices", devices},
                       {"flight_recorder", DescribeRecorder(process.status.flight_recorder)},
                       {"state", StateOf(process)},
                       {"detail", detail}});
}

// Each source that any agent knows, with a reason if none of them can run it.
Json DescribeSources(const Census& census) {
  std::vector<client::SourceStatus> all;
  for (const client::Process& process : census.processes) {
    for (const client::SourceStatus& source : process.status.sources) {
      const auto known = std::ranges::find(all, source.name, &client::SourceStatus::name);
      if (known == all.end()) {
        all.push_back(source);
      } else if (source.available && !known->available) {
        *known = source;
      }
    }
  }
  return Json::List(all, [](const client::SourceStatus& source) {
    return Json::Object({{"name", source.name},
                         {"available", source.available},
                         {"default", source.is_default},
                         {"detail", source.detail}});
  });
}

Answer GetFleet(Fleet& fleet, Call& call) {
  const absl::Duration patience = absl::Milliseconds(call.Number("wait_ms", 0, 60'000, 10'000));
  if (!call.status.ok()) return call.status;
  const std::shared_ptr<const Census> census = fleet.Latest(patience);
  Json json = Json::Object({{"targets", fleet.discovery().targets}});
  if (!census) return Reply(json.Add("revision", ""));
  const Json processes = Json::List(census->processes, DescribeProcess);
  const std::string revision = Fingerprint(processes.text());
  json.Add("revision", revision).Add("age_ms", absl::ToInt64Milliseconds(absl::Now() - census->began));
  json.Add("error", census->error.ok() ? Json() : Json(census->error.message()));
  if (call.request.Parameter("known") != revision)
    json.Add("sources", DescribeSources(*census)).Add("processes", processes);
  return Reply(std::move(json));
}

Json DescribeCapture(const CaptureProgress& capture, bool with_targets) {
  std::map<std::string_view, size_t> states;
  for (const TargetProgress& target : capture.targets) ++states[target.state];
  Json counts = Json::Object({});
  for (const auto& [state, count] : states) counts.Add(state, count);
  const std::optional<absl::Time> since = capture.recording_since;
  Json json =
      Json::Object({{"id", capture.id},
                    {"user", capture.user},
                    {"run", capture.run.empty() ? Json() : Json(capture.run)},
                    {"state", capture.state},
                    {"began_unix_ms", absl::ToUnixMillis(capture.began)},
                    {"since_recording_ms", since ? Json(absl::ToInt64Milliseconds(absl::Now() - *since)) : Json()},
                    {"duration_ms", absl::ToInt64Milliseconds(capture.duration)},
                    {"steps", capture.steps},
                    {"from_ring", capture.from_ring},
                    {"counts", counts}});
  if (!with_targets) return json;
  return json.Add("targets", Json::List(capture.targets, [](const TargetProgress& target) {
                    return Json::Object({{"id", target.id},
                                         {"name", target.name},
                                         {"state", target.state},
                                         {"bytes", target.bytes},
                                         {"events", target.events},
                                         {"error", target.error},
                                         {"warnings", target.warnings}});
                  }));
}

absl::StatusOr<client::SessionOptions> ReadSession(Fields& body) {
  const std::optional<std::string> last = body.Text("last"), ahead = body.Text("duration"),
                                   buffer = body.Text("buffer");
  const std::optional<std::string> length = last ? last : ahead;
  const std::string_view length_field = last ? "last" : "duration";
  const uint64_t steps = body.Count("steps").value_or(0);
  const local::Parsed<int64_t> duration = local::ParseDuration(length.value_or("30s"));
  const local::Parsed<uint64_t> size = local::ParseSize(buffer.value_or("0"));
  const auto sources = local::ExpandSources(body.Texts("sources").value_or(std::vector<std::string>()));
  client::SessionOptions session = {.sources = sources.value,
                                    .buffer_bytes = size.value,
                                    .duration = absl::Nanoseconds(duration.value),
                                    .steps = static_cast<uint32_t>(steps),
                                    .record_shapes = body.Switch("shapes").value_or(false),
                                    .light = body.Switch("light").value_or(false),
                                    .force = body.Switch("force").value_or(false),
                                    .from_ring = last.has_value()};
  const auto refuse = [](std::string_view field, std::string_view why) {
    return absl::InvalidArgumentError(absl::StrCat("'", field, "': ", why));
  };
  if (absl::Status valid = body.Finish(); !valid.ok()) return valid;
  if (!length && steps == 0) return refuse("duration", "say how much to record, such as \"2s\", or give 'steps'");
  if (last && (ahead || steps != 0 || !session.sources.empty() || session.record_shapes || session.light))
    return refuse("last",
                  "it saves what is already recorded, so it takes no duration, steps, sources, shapes or light");
  if (!duration) return refuse(length_field, duration.error);
  if (duration.value == 0 || session.duration > kLongestCapture)
    return refuse(length_field, "it must be above 0 and at most 1h");
  if (steps > UINT32_MAX) return refuse("steps", "too many");
  if (!size) return refuse("buffer", size.error);
  if (!sources) return refuse("sources", sources.error);
  return session;
}

// Only what discovery has found can be named, so no request can make the hub dial an address.
absl::StatusOr<std::vector<client::Process>> Choose(Fleet& fleet, const std::optional<std::vector<std::string>>& ids,
                                                    bool all) {
  if (all == ids.has_value())
    return absl::InvalidArgumentError("give either 'processes', by their ids, or \"all\": true");
  // Those who name processes have just seen them, and should not wait for the slowest of the fleet again.
  std::shared_ptr<const Census> census = all ? nullptr : fleet.Latest(absl::ZeroDuration());
  if (!census) census = fleet.Latest(absl::Minutes(1));
  if (!census) return absl::UnavailableError("the fleet has not answered yet");
  if (!census->error.ok()) return absl::FailedPreconditionError(census->error.message());
  if (all) return census->processes;
  std::vector<client::Process> chosen;
  std::set<size_t> places;
  for (const std::string& id : ids.value_or(std::vector<std::string>())) {
    const auto found = census->by_id.find(id);
    if (found == census->by_id.end())
      return absl::NotFoundError(
          absl::StrCat("no process of this hub's targets has the id '", id, "'. It may have ended"));
    if (places.insert(found->second).second) chosen.push_back(census->processes[found->second]);
  }
  return chosen;
}

Answer SetRules(Fleet& fleet, Journal& journal, Call& call) {
  Fields body = call.Body();
  const std::optional<std::vector<std::string>> ids = body.Texts("processes"), rules = body.Texts("rules");
  const bool all = body.Switch("all").value_or(false);
  std::vector<std::string> given;
  const auto word = [&](const char* field, std::optional<std::string> text) {
    if (text) given.push_back(absl::StrCat(field, " ", text->empty() ? "none" : *text));
    return client::ChangeWord{field, std::move(text)};
  };
  const auto read = [&](const char* field) { return word(field, body.Text(field)); };
  const client::ChangeWords words = {
      read("flight_recorder"), word("rules", rules ? std::optional(absl::StrJoin(*rules, ", ")) : std::nullopt),
      read("before"),          read("after"),
      read("interval"),        read("overhead_limit")};
  if (absl::Status valid = body.Finish(); !valid.ok()) return valid;
  const absl::StatusOr<client::FlightRecorderChange> change = client::ParseChange(words);
  if (!change.ok()) return change.status();
  if (given.empty()) return absl::InvalidArgumentError("give something to set, such as \"rules\": [\"step>3x\"]");
  const absl::StatusOr<std::vector<client::Process>> processes = Choose(fleet, ids, all);
  if (!processes.ok()) return processes.status();
  if (processes->empty()) return absl::FailedPreconditionError("there is no process to configure");

  const auto states = client::Configure(*processes, *change, fleet.discovery().find.pace);
  fleet.Expire();
  Action action = {call.user.name, "configure", "", absl::StrJoin(given, "; ")};
  Json failures = Json::Array();
  for (size_t i = 0; i < states.size(); ++i) {
    const client::Process& process = (*processes)[i];
    if (states[i].ok()) {
      action.processes.push_back(NameOf(process));
    } else {
      failures.Add(
          Json::Object({{"id", IdOf(process)}, {"name", NameOf(process)}, {"error", states[i].status().message()}}));
    }
  }
  if (!action.processes.empty()) journal.Record(action);
  return Reply(Json::Object({{"configured", action.processes.size()}, {"failures", failures}}));
}

Answer StartCapture(Fleet& fleet, Captures& captures, Call& call) {
  Fields body = call.Body();
  const std::optional<std::vector<std::string>> ids = body.Texts("processes");
  const bool all = body.Switch("all").value_or(false);
  CaptureOrder order = {.user = call.user.name, .labels = body.Texts("labels").value_or(std::vector<std::string>())};
  absl::StatusOr<client::SessionOptions> session = ReadSession(body);
  if (!session.ok()) return session.status();
  if (absl::Status valid = CheckLabels(order.labels); !valid.ok()) return valid;
  order.session = *std::move(session);
  absl::StatusOr<std::vector<client::Process>> processes = Choose(fleet, ids, all);
  if (!processes.ok()) return processes.status();
  order.processes = *std::move(processes);
  if (order.processes.empty()) return absl::FailedPreconditionError("there is no process to capture");
  const absl::StatusOr<CaptureProgress> capture = captures.Start(std::move(order));
  if (!capture.ok()) return capture.status();
  return Reply(DescribeCapture(*capture, true));
}

Answer GetCapture(Captures& captures, Call& call) {
  const absl::StatusOr<CaptureProgress> capture = captures.Get(call.names[0]);
  if (!capture.ok()) return capture.status();
  return Reply(DescribeCapture(*capture, true));
}

Answer StopCapture(Captures& captures, bool discard, Call& call) {
  if (absl::Status stopped = captures.Stop(call.names[0], discard, call.user.name); !stopped.ok()) return stopped;
  return GetCapture(captures, call);
}

}  // namespace

void AddFleetRoutes(Fleet& fleet, Captures& captures, Journal& journal, Routes& routes) {
  routes.push_back(
      {"POST", "api/rules", Role::kOperator, std::bind_front(SetRules, std::ref(fleet), std::ref(journal))});
  routes.push_back({"GET", "api/fleet", Role::kViewer, std::bind_front(GetFleet, std::ref(fleet))});
  routes.push_back({"GET", "api/captures", Role::kViewer, [&](Call&) {
                      const auto describe = [](const CaptureProgress& one) { return DescribeCapture(one, false); };
                      return Reply(Json::Object({{"captures", Json::List(captures.List(), describe)}}));
                    }});
  routes.push_back(
      {"POST", "api/captures", Role::kOperator, std::bind_front(StartCapture, std::ref(fleet), std::ref(captures))});
  routes.push_back({"GET", "api/captures/*", Role::kViewer, std::bind_front(GetCapture, std::ref(captures))});
  routes.push_back(
      {"POST", "api/captures/*/stop", Role::kOperator, std::bind_front(StopCapture, std::ref(captures), false)});
  routes.push_back(
      {"POST", "api/captures/*/cancel", Role::kOperator, std::bind_front(StopCapture, std::ref(captures), true)});
}

}  // namespace fleetprof::hub
