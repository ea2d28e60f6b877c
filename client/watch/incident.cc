#include "client/watch/incident.h"

#include <algorithm>
#include <array>

#include "absl/strings/str_cat.h"
#include "absl/strings/strip.h"
#include "nlohmann/json.hpp"
#include "trace/json_size.h"
#include "trace/report_json.h"

namespace fleetprof::client {
namespace {

using Json = nlohmann::ordered_json;

constexpr int kVersion = 1;
constexpr uint64_t kMaxFileBytes = uint64_t{64} << 20;
constexpr std::array<std::string_view, 4> kStateNames = {"saving", "saved", "partial", "failed"};

std::string FindingPath(std::string_view run) { return absl::StrCat(kIncidentsFolder, "/", run, ".finding"); }

std::string Text(const Json& json) { return json.dump(2, ' ', false, Json::error_handler_t::replace) + "\n"; }

Json Parse(std::string_view text) { return Json::parse(text, trace::kPruneJson); }

absl::StatusOr<Incident> ParseIncident(std::string_view run, std::string_view text) try {
  const Json json = Parse(text);
  if (const int version = json.at("version").get<int>(); version > kVersion) {
    return absl::UnimplementedError(absl::StrCat("it has format version ", version, ", and this fleetprof reads up to ",
                                                 kVersion, ". Upgrade it."));
  }
  const auto* state = std::ranges::find(kStateNames, json.at("state").get<std::string>());
  if (state == kStateNames.end()) return absl::DataLossError("its state is unknown");
  Incident incident = {.run = std::string(run),
                       .group = {json.value("job", ""), json.value("host", "")},
                       .from_unix_ns = json.at("from_unix_ns").get<int64_t>(),
                       .until_unix_ns = json.at("until_unix_ns").get<int64_t>(),
                       .state = static_cast<Incident::State>(state - kStateNames.begin()),
                       .revision = json.at("revision").get<uint64_t>(),
                       .owner = json.value("owner", ""),
                       .traces = json.at("traces").get<uint64_t>(),
                       .problems = json.at("problems").get<std::vector<std::string>>()};
  if (incident.from_unix_ns < 0 || incident.until_unix_ns < incident.from_unix_ns)
    return absl::DataLossError("its window makes no sense");
  for (const Json& alarm : json.at("triggers")) {
    absl::StatusOr<trace::Trigger> trigger = trace::TriggerFromJson(alarm);
    absl::StatusOr<trace::CaptureReport> process =
        trace::ReportFromJson({{"version", 1}, {"identity", alarm.at("process")}});
    if (!trigger.ok() || !process.ok()) return trigger.ok() ? process.status() : trigger.status();
    incident.alarms.push_back(
        {*std::move(trigger), std::move(process->identity), alarm.value("instance", ""), alarm.value("stored", false)});
  }
  return incident;
} catch (const Json::exception& error) {
  return absl::DataLossError(absl::StrCat("it is malformed: ", error.what()));
}

}  // namespace

std::string DescribeIdentity(const trace::Identity& identity) {
  return absl::StrCat(identity.rank ? absl::StrCat("rank ", *identity.rank, " on ") : "", identity.host, " pid ",
                      identity.pid);
}

std::string_view StateName(Incident::State state) { return kStateNames[static_cast<size_t>(state)]; }

std::string IncidentPath(std::string_view run) { return absl::StrCat(kIncidentsFolder, "/", run, ".json"); }

Json ToJson(const Alarm& alarm) {
  Json json = trace::ToJson(alarm.trigger);
  json["process"] = trace::ToJson(alarm.process);
  json["instance"] = alarm.instance;
  json["stored"] = alarm.stored;
  return json;
}

Json ToJson(const Incident& incident) {
  Json alarms = Json::array();
  for (const Alarm& alarm : incident.alarms) alarms.push_back(ToJson(alarm));
  return {{"version", kVersion},
          {"run", incident.run},
          {"job", incident.group.job},
          {"host", incident.group.host},
          {"from_unix_ns", incident.from_unix_ns},
          {"until_unix_ns", incident.until_unix_ns},
          {"state", StateName(incident.state)},
          {"revision", incident.revision},
          {"owner", incident.owner},
          {"traces", incident.traces},
          {"problems", incident.problems},
          {"triggers", alarms}};
}

absl::Status ForgetIncident(Store& store, std::string_view run) {
  if (absl::IsNotFound(store.Stat(IncidentPath(run)).status())) return absl::OkStatus();
  absl::Status status = store.Delete(FindingPath(run));
  return status.ok() ? store.Delete(IncidentPath(run)) : status;
}

absl::StatusOr<IncidentLog::Listing> IncidentLog::List(size_t most, absl::Time written_since) {
  const std::scoped_lock lock(mutex_);
  absl::StatusOr<std::vector<StoreEntry>> files = store_.List(kIncidentsFolder);
  if (!files.ok()) return files.status();
  std::map<std::string, std::string> finding_versions;
  for (const StoreEntry& file : *files) {
    if (std::string_view run = file.name; absl::ConsumeSuffix(&run, ".finding"))
      finding_versions[std::string(run)] = file.version;
  }
  std::erase_if(*files, [](const StoreEntry& file) { return file.is_folder || !file.name.ends_with(".json"); });
  std::ranges::sort(*files, std::greater(),
                    [](const StoreEntry& file) { return std::tie(file.modified_unix_ns, file.name); });
  Listing listing = {.total = files->size()};
  std::map<std::string, std::shared_ptr<const Entry>> read;
  for (const StoreEntry& file : *files) {
    const absl::Time written = absl::FromUnixNanos(file.modified_unix_ns);
    if (listing.entries.size() == most || written < written_since) break;
    const std::string run(absl::StripSuffix(file.name, ".json"));
    const std::string key = absl::StrCat(run, "/", file.version, "/", finding_versions[run]);
    std::shared_ptr<const Entry> entry = last_read_[key];
    if (entry == nullptr) {
      const absl::StatusOr<std::string> text = store_.Read(IncidentPath(run), 0, kMaxFileBytes);
      if (absl::IsNotFound(text.status())) continue;
      if (!text.ok()) return text.status();
      entry = std::make_shared<Entry>(Entry{run, written, ParseIncident(run, *text),
                                            finding_versions[run].empty() ? std::nullopt : ReadFinding(run)});
    }
    listing.entries.push_back(read[key] = entry);
  }
  last_read_ = std::move(read);
  return listing;
}

absl::Status IncidentLog::Write(const Incident& incident) {
  return store_.Replace(IncidentPath(incident.run), Text(ToJson(incident)));
}

std::optional<IncidentFinding> IncidentLog::ReadFinding(std::string_view run) try {
  const Json json = Parse(store_.Read(FindingPath(run), 0, kMaxFileBytes).value_or(""));
  if (json.at("version").get<int>() > kVersion) return std::nullopt;
  return IncidentFinding{json.at("revision").get<uint64_t>(), json.value("text", ""), json.value("evidence", ""),
                         json.at("delays").dump()};
} catch (const Json::exception&) {
  return std::nullopt;  // The run itself still gives it.
}

absl::Status IncidentLog::WriteFinding(std::string_view run, const IncidentFinding& finding) {
  return store_.Replace(FindingPath(run),
                        Text({{"version", kVersion},
                              {"revision", finding.revision},
                              {"text", finding.text},
                              {"evidence", finding.evidence},
                              {"delays", Json::parse(finding.delays, nullptr, /*allow_exceptions=*/false)}}));
}

}  // namespace fleetprof::client
