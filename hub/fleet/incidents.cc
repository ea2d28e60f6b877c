#include "hub/fleet/incidents.h"

#include "absl/strings/str_cat.h"
#include "absl/time/clock.h"
#include "trace/analysis/delays.h"

namespace fleetprof::hub {
namespace {

constexpr size_t kTroublesKept = 10;

}  // namespace

void Incidents::Watch(const Discovery& discovery, Explainer explain) {
  client::WatchOptions options = {.lookout = {.targets = discovery.targets, .find = discovery.find},
                                  .store = store_,
                                  .owner = "the hub of " + client::OwnerName()};
  options.lookout.on_trouble = std::bind_front(&Incidents::NoteTrouble, this);
  options.lookout.on_status = std::bind_front(&Incidents::NoteStatus, this);
  options.on_trigger = [](const client::Alarm&, size_t) {};
  options.on_incident = std::bind_front(&Incidents::NoteIncident, this);
  options.on_fault = [this](const absl::Status& fault) {
    journal_.Fault("watch", fault);
    NoteTrouble(std::string(fault.message()));
  };
  const std::scoped_lock lock(mutex_);
  report_.is_on = true;
  thread_ = std::jthread([options, explain = std::move(explain)](const std::stop_token& stop) mutable {
    options.explain = [&](const client::Incident& incident) { return explain(incident.run, stop); };
    client::Watch(options, stop);
  });
}

WatchReport Incidents::Report() {
  const std::scoped_lock lock(mutex_);
  return report_;
}

void Incidents::NoteTrouble(std::string message) {
  const std::scoped_lock lock(mutex_);
  report_.troubles.push_front({absl::Now(), std::move(message)});
  if (report_.troubles.size() > kTroublesKept) report_.troubles.pop_back();
}

void Incidents::NoteStatus(const client::WatchStatus& status) {
  const std::scoped_lock lock(mutex_);
  const client::WatchStatus before = std::exchange(report_.status, status).value_or(client::WatchStatus());
  metrics_.Set(Metric::kWatchedProcesses, "state=\"watched\"", static_cast<double>(status.watched));
  metrics_.Set(Metric::kWatchedProcesses, "state=\"unreachable\"", static_cast<double>(status.unreachable));
  metrics_.Add(Metric::kTriggers, "outcome=\"fired\"", static_cast<double>(status.fired - before.fired));
  metrics_.Add(Metric::kTriggers, "outcome=\"suppressed\"", static_cast<double>(status.suppressed - before.suppressed));
  metrics_.Add(Metric::kDiscardedSnapshots, "", static_cast<double>(status.discarded - before.discarded));
}

void Incidents::NoteIncident(const client::IncidentNews& news) {
  const client::Incident& incident = news.incident;
  if (!news.is_ours || incident.alarms.empty()) return;
  const bool is_new = incident.revision <= 1;
  if (is_new) metrics_.Add(Metric::kIncidents, absl::StrCat("state=\"", StateName(incident.state), "\""));
  const client::Alarm& first = incident.alarms.front();
  const std::string what = news.finding.ok() ? news.finding->text
                                             : absl::StrCat(client::DescribeIdentity(first.process), ": ",
                                                            trace::DescribeTrigger(first.trigger));
  journal_.Record(
      {"watch", is_new ? "incident" : "extend", incident.run, absl::StrCat(incident.group.Name(), ": ", what)});
}

}  // namespace fleetprof::hub
