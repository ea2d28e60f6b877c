#include "trace/report_json.h"

#include <array>
#include <optional>

#include "absl/strings/str_cat.h"
#include "nlohmann/json.hpp"
#include "trace/json_size.h"

namespace fleetprof::trace {
namespace {

using Json = nlohmann::ordered_json;

constexpr int kVersion = 1;
constexpr std::array<std::string_view, 3> kStateNames = {"recorded", "unavailable", "failed"};
constexpr std::array<std::string_view, 4> kTriggerKindNames = {"slow", "hang", "call", "crash"};

template <typename T>
Json OrNull(const std::optional<T>& value) {
  return value ? Json(*value) : Json(nullptr);
}

template <typename T>
void Read(const Json& object, const char* key, T& value) {
  if (auto found = object.find(key); found != object.end()) found->get_to(value);
}

template <typename T>
void Read(const Json& object, const char* key, std::optional<T>& value) {
  if (auto found = object.find(key); found != object.end()) {
    value = found->is_null() ? std::nullopt : std::optional<T>(found->get<T>());
  }
}

Json ToJson(const SourceReport& source) {
  const EventCounts& counts = source.counts;
  return {{"name", source.name},
          {"state", kStateNames[static_cast<size_t>(source.state)]},
          {"detail", source.detail},
          {"seen", OrNull(counts.seen())},
          {"delivered", counts.delivered},
          {"overwritten", counts.overwritten},
          {"dropped", OrNull(counts.dropped)},
          {"rejected", counts.rejected},
          {"unfinished", counts.unfinished},
          {"truncated", counts.truncated}};
}

SourceReport ReadSource(const Json& json) {
  SourceReport source{.state = SourceState::kFailed};
  std::string state;
  Read(json, "name", source.name);
  Read(json, "state", state);
  for (size_t i = 0; i < kStateNames.size(); ++i) {
    if (state == kStateNames[i]) source.state = static_cast<SourceState>(i);
  }
  Read(json, "detail", source.detail);
  Read(json, "delivered", source.counts.delivered);
  Read(json, "overwritten", source.counts.overwritten);
  Read(json, "dropped", source.counts.dropped);
  Read(json, "rejected", source.counts.rejected);
  Read(json, "unfinished", source.counts.unfinished);
  Read(json, "truncated", source.counts.truncated);
  return source;
}

Identity ReadIdentity(const Json& json) {
  Identity identity;
  Read(json, "host", identity.host);
  Read(json, "pid", identity.pid);
  Read(json, "command", identity.command);
  Read(json, "job", identity.job);
  Read(json, "rank", identity.rank);
  Read(json, "labels", identity.labels);
  return identity;
}

Trigger ReadTrigger(const Json& json) {
  Trigger trigger{.kind = TriggerKind::kCall};
  for (size_t i = 0; i < kTriggerKindNames.size(); ++i) {
    if (json.value("kind", "") == kTriggerKindNames[i]) trigger.kind = static_cast<TriggerKind>(i);
  }
  Read(json, "id", trigger.id);
  Read(json, "rule", trigger.rule);
  Read(json, "name", trigger.name);
  Read(json, "thread_id", trigger.thread_id);
  Read(json, "start_unix_ns", trigger.start_unix_ns);
  Read(json, "end_unix_ns", trigger.end_unix_ns);
  Read(json, "limit_ns", trigger.limit_ns);
  Read(json, "median_ns", trigger.median_ns);
  Read(json, "from_unix_ns", trigger.from_unix_ns);
  Read(json, "until_unix_ns", trigger.until_unix_ns);
  Read(json, "suppressed", trigger.suppressed);
  if (const Json other = json.value("predecessor", Json()); !other.is_null()) trigger.predecessor = ReadIdentity(other);
  return trigger;
}

CaptureReport ReadReport(const Json& json) {
  CaptureReport report{.identity = ReadIdentity(json.value("identity", Json::object()))};
  Read(json, "session_id", report.session_id);
  Read(json, "owner", report.owner);
  Read(json, "start_unix_ns", report.start_unix_ns);
  Read(json, "stop_unix_ns", report.stop_unix_ns);
  Read(json, "stop_reason", report.stop_reason);
  Read(json, "buffer_bytes", report.buffer_bytes);
  Read(json, "used_bytes", report.used_bytes);
  for (const Json& source : json.value("sources", Json::array())) report.sources.push_back(ReadSource(source));
  const Json steps = json.value("steps", Json::object());
  Read(steps, "origin", report.steps.origin);
  Read(steps, "count", report.steps.count);
  Read(steps, "min_ns", report.steps.min_ns);
  Read(steps, "mean_ns", report.steps.mean_ns);
  Read(steps, "max_ns", report.steps.max_ns);
  Read(json, "warnings", report.warnings);
  for (const Json& trigger : json.value("triggers", Json::array())) report.triggers.push_back(ReadTrigger(trigger));
  return report;
}

}  // namespace

Json ToJson(const Identity& identity) {
  return {{"host", identity.host}, {"pid", identity.pid},           {"command", identity.command},
          {"job", identity.job},   {"rank", OrNull(identity.rank)}, {"labels", identity.labels}};
}

Json ToJson(const Trigger& trigger) {
  return {{"id", trigger.id},
          {"kind", kTriggerKindNames[static_cast<size_t>(trigger.kind)]},
          {"rule", trigger.rule},
          {"name", trigger.name},
          {"thread_id", trigger.thread_id},
          {"start_unix_ns", trigger.start_unix_ns},
          {"end_unix_ns", trigger.end_unix_ns},
          {"limit_ns", trigger.limit_ns},
          {"median_ns", trigger.median_ns},
          {"from_unix_ns", trigger.from_unix_ns},
          {"until_unix_ns", trigger.until_unix_ns},
          {"suppressed", trigger.suppressed},
          {"predecessor", trigger.predecessor ? ToJson(*trigger.predecessor) : Json(nullptr)}};
}

absl::StatusOr<Trigger> TriggerFromJson(const Json& json) {
  try {
    return ReadTrigger(json);
  } catch (const Json::exception& error) {
    return absl::DataLossError(absl::StrCat("malformed trigger: ", error.what()));
  }
}

Json ToJson(const CaptureReport& report) {
  Json triggers = Json::array();
  for (const Trigger& trigger : report.triggers) triggers.push_back(ToJson(trigger));
  Json sources = Json::array();
  for (const SourceReport& source : report.sources) sources.push_back(ToJson(source));
  const StepReport& steps = report.steps;
  return {{"version", kVersion},
          {"identity", ToJson(report.identity)},
          {"session_id", report.session_id},
          {"owner", report.owner},
          {"start_unix_ns", report.start_unix_ns},
          {"stop_unix_ns", report.stop_unix_ns},
          {"stop_reason", report.stop_reason},
          {"buffer_bytes", report.buffer_bytes},
          {"used_bytes", report.used_bytes},
          {"sources", sources},
          {"steps",
           {{"origin", steps.origin},
            {"count", steps.count},
            {"min_ns", steps.min_ns},
            {"mean_ns", steps.mean_ns},
            {"max_ns", steps.max_ns}}},
          {"warnings", report.warnings},
          {"triggers", triggers}};
}

std::string ToJsonText(const CaptureReport& report) {
  return ToJson(report).dump(-1, ' ', false, Json::error_handler_t::replace);
}

absl::StatusOr<CaptureReport> ReportFromJson(const Json& json) {
  try {
    const int version = json.at("version").get<int>();
    if (version > kVersion) {
      return absl::UnimplementedError(absl::StrCat("the capture report has format version ", version,
                                                   ", and this fleetprof reads up to ", kVersion, ". Upgrade it."));
    }
    return ReadReport(json);
  } catch (const Json::exception& error) {
    return absl::DataLossError(absl::StrCat("malformed capture report: ", error.what()));
  }
}

absl::StatusOr<CaptureReport> ReportFromJsonText(std::string_view text) {
  constexpr size_t kMostValues = 50'000;
  if (const absl::Status size = CheckJsonSize(text, kMostValues); !size.ok())
    return absl::DataLossError(absl::StrCat("malformed capture report: ", size.message()));
  const Json json = Json::parse(text, nullptr, /*allow_exceptions=*/false);
  if (json.is_discarded()) return absl::DataLossError("the capture report is not JSON");
  return ReportFromJson(json);
}

}  // namespace fleetprof::trace
