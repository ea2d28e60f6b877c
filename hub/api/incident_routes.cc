#include "hub/api/incident_routes.h"

#include <ranges>

#include "trace/analysis/delays.h"

namespace fleetprof::hub {
namespace {

constexpr size_t kMostListed = 20;  // Of one incident's triggers, and of its problems.

Json DescribeAlarm(const client::Alarm& alarm) {
  constexpr std::array kKinds = {"slow", "hang", "call", "crash"};
  return Json::Object({{"process", client::DescribeIdentity(alarm.process)},
                       {"kind", kKinds.at(static_cast<size_t>(alarm.trigger.kind))},
                       {"rule", alarm.trigger.rule},
                       {"text", trace::DescribeTrigger(alarm.trigger)},
                       {"unix_ms", alarm.trigger.end_unix_ns / 1'000'000},
                       {"suppressed", alarm.trigger.suppressed}});
}

Json DescribeIncident(const std::shared_ptr<const client::IncidentLog::Entry>& entry) {
  client::Incident unread;
  if (!entry->incident.ok())
    unread.problems.push_back("Its file cannot be read: " + std::string(entry->incident.status().message()));
  const client::Incident& incident = entry->incident.ok() ? *entry->incident : unread;
  const std::optional<client::IncidentFinding>& finding = entry->finding;
  return Json::Object(
      {{"run", entry->run},
       {"state", entry->incident.ok() ? StateName(incident.state) : "unreadable"},
       {"written_unix_ms", absl::ToUnixMillis(entry->written)},
       {"job", incident.group.job},
       {"host", incident.group.host},
       {"duration_ns", incident.until_unix_ns - incident.from_unix_ns},
       {"traces", incident.traces},
       {"finding", finding ? Json::Object({{"text", finding->text}, {"evidence", finding->evidence}}) : Json()},
       {"trigger_count", incident.alarms.size()},
       {"triggers", Json::List(incident.alarms | std::views::take(kMostListed), DescribeAlarm)},
       {"problem_count", incident.problems.size()},
       {"problems", Json::List(incident.problems | std::views::take(kMostListed))}});
}

Json DescribeWatch(const WatchReport& report) {
  if (!report.is_on) return nullptr;
  const client::WatchStatus status = report.status.value_or(client::WatchStatus());
  const auto describe = [](const Trouble& trouble) {
    return Json::Object({{"unix_ms", absl::ToUnixMillis(trouble.time)}, {"message", trouble.message}});
  };
  return Json::Object({{"watched", status.watched},
                       {"unreachable", status.unreachable},
                       {"fired", status.fired},
                       {"suppressed", status.suppressed},
                       {"discarded", status.discarded},
                       {"troubles", Json::List(report.troubles, describe)}});
}

Answer ListIncidents(Incidents& incidents, Call& call) {
  const auto limit = static_cast<size_t>(call.Number("limit", 0, 10'000, 100));
  if (!call.status.ok()) return call.status;
  const absl::StatusOr<client::IncidentLog::Listing> listing = incidents.List(limit);
  if (!listing.ok()) return listing.status();
  return Reply(Json::Object({{"watch", DescribeWatch(incidents.Report())},
                             {"total", listing->total},
                             {"incidents", Json::List(listing->entries, DescribeIncident)}}));
}

}  // namespace

void AddIncidentRoutes(Incidents& incidents, Routes& routes) {
  routes.push_back({"GET", "api/incidents", Role::kViewer, std::bind_front(ListIncidents, std::ref(incidents))});
}

}  // namespace fleetprof::hub
