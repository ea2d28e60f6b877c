#include "client/watch/settle.h"

#include <algorithm>
#include <map>

#include "absl/strings/str_cat.h"
#include "absl/time/clock.h"
#include "client/watch/claim.h"
#include "client/watch/gather.h"

namespace fleetprof::client {
namespace {

// An incident is written after its window, but by the logdir's clock.
constexpr absl::Duration kClockAllowance = absl::Minutes(30);

// A window grows this far beyond the longest of its triggers'. Or a storm that never ends would be one endless run.
constexpr int64_t kMostGrowthNs = 30'000'000'000;

bool Covers(const Incident& incident, const trace::Trigger& trigger) {
  return incident.from_unix_ns <= trigger.start_unix_ns && trigger.end_unix_ns <= incident.until_unix_ns;
}

bool MayJoin(const Incident& incident, const trace::Trigger& trigger) {
  if (trigger.from_unix_ns > incident.until_unix_ns || trigger.until_unix_ns < incident.from_unix_ns) return false;
  if (Covers(incident, trigger)) return true;
  const auto length = [](const trace::Trigger& one) { return one.until_unix_ns - one.from_unix_ns; };
  int64_t longest = length(trigger);
  for (const Alarm& alarm : incident.alarms) longest = std::max(longest, length(alarm.trigger));
  const int64_t both =
      std::max(incident.until_unix_ns, trigger.until_unix_ns) - std::min(incident.from_unix_ns, trigger.from_unix_ns);
  return both - kMostGrowthNs <= longest;
}

class Settler {
 public:
  explicit Settler(Settling& order) : order_(order), store_(*order.store) {}

  Settled Run() && {
    result_.error = Work();
    if (!result_.error.ok()) result_.unstored = std::move(order_.sightings);
    ReleaseAll(done_with_, order_.save.pace);
    return std::move(result_);
  }

 private:
  absl::Status Work() {
    const absl::StatusOr<std::unique_ptr<Claim>> claim = Claim::Take(store_, order_.group.Name(), order_.give_up);
    if (!claim.ok()) return claim.status();
    if (absl::Status chosen = Choose(); !chosen.ok()) return chosen;
    if (incident_.run.empty() && !order_.may_open) {
      result_.unrelated.assign(order_.sightings.begin() + 1, order_.sightings.end());
      return absl::OkStatus();
    }
    Admit();
    std::vector<Sighting> unstored;
    std::ranges::copy_if(order_.sightings, std::back_inserter(unstored),
                         [&](const Sighting& sighting) { return !AlarmOf(sighting).stored; });
    if (!unstored.empty() || incident_.state == Incident::State::kSaving) {
      if (absl::Status saved = Save(unstored); !saved.ok()) return saved;
    }
    result_.is_old = !result_.changed && std::ranges::all_of(order_.sightings, &Sighting::was_kept);
    for (const Sighting& sighting : order_.sightings) {
      if (AlarmOf(sighting).stored) done_with_.push_back({sighting.process, sighting.trigger.id});
    }
    result_.incident = std::move(incident_);
    return absl::OkStatus();
  }

  Alarm& AlarmOf(const Sighting& sighting) { return incident_.alarms[places_.at(sighting.trigger.id)]; }

  // Leaves the incident without a run if it is a new one.
  absl::Status Choose() {
    const trace::Trigger first = order_.sightings.front().ToAlarm().trigger;
    absl::Time earliest = absl::InfiniteFuture();
    for (const Sighting& sighting : order_.sightings)
      earliest = std::min(earliest, absl::FromUnixNanos(sighting.ToAlarm().trigger.from_unix_ns));
    const absl::StatusOr<IncidentLog::Listing> listing = order_.log.List(SIZE_MAX, earliest - kClockAllowance);
    if (!listing.ok()) return listing.status();
    const Incident* chosen = nullptr;
    int best = 0;
    for (const auto& entry : listing->entries) {
      if (!entry->incident.ok() || entry->incident->group != order_.group) continue;
      const Incident& known = *entry->incident;
      for (const Alarm& alarm : known.alarms) run_of_[alarm.trigger.id] = known.run;
      const bool has_it = run_of_.contains(first.id) && run_of_[first.id] == known.run;
      const int fit = has_it ? 3 : !MayJoin(known, first) ? 0 : Covers(known, first) ? 2 : 1;
      if (fit > best) best = fit, chosen = &known;
    }
    incident_ = chosen != nullptr ? *chosen : Incident{"", order_.group, first.from_unix_ns, first.until_unix_ns};
    return absl::OkStatus();
  }

  // Leaves in the order only the sightings that belong to the incident.
  void Admit() {
    is_wider_ = incident_.state == Incident::State::kSaving;
    for (size_t i = 0; i < incident_.alarms.size(); ++i) places_[incident_.alarms[i].trigger.id] = i;
    for (bool grew = true; std::exchange(grew, false);) {
      for (const Sighting& sighting : order_.sightings) {
        if (places_.contains(sighting.trigger.id) || run_of_.contains(sighting.trigger.id)) continue;
        const Alarm alarm = sighting.ToAlarm();
        if (!MayJoin(incident_, alarm.trigger)) continue;
        // A run that has the range is not saved again for the sake of its surroundings.
        if (is_wider_ || !Covers(incident_, alarm.trigger)) {
          incident_.from_unix_ns = std::min(incident_.from_unix_ns, alarm.trigger.from_unix_ns);
          incident_.until_unix_ns = std::max(incident_.until_unix_ns, alarm.trigger.until_unix_ns);
          grew = is_wider_ = true;
        }
        places_[alarm.trigger.id] = incident_.alarms.size();
        incident_.alarms.push_back(alarm);
      }
    }
    const auto is_other = [&](const Sighting& sighting) { return !places_.contains(sighting.trigger.id); };
    std::ranges::copy_if(order_.sightings, std::back_inserter(result_.unrelated), is_other);
    std::erase_if(order_.sightings, is_other);
    incident_.until_unix_ns =
        std::max(incident_.from_unix_ns, std::min(incident_.until_unix_ns, absl::ToUnixNanos(absl::Now())));
  }

  absl::Status Save(std::span<const Sighting> unstored) {
    const bool is_new = incident_.run.empty();
    const absl::StatusOr<trace::RunFolder> run =
        is_new ? CreateRun(order_.store) : JoinRun(order_.store, incident_.run);
    if (!run.ok()) return run.status();
    incident_.run = run->path().filename();
    incident_.owner = order_.owner;
    if (is_wider_) incident_.state = Incident::State::kSaving;
    if (absl::Status noted = order_.log.Write(incident_); !noted.ok()) return run->RemoveIfEmpty(), noted;

    absl::StatusOr<std::vector<trace::TargetRecord>> records = std::vector<trace::TargetRecord>();
    if (!is_new) records = ReadRecords(store_, incident_.run);
    if (!records.ok()) return records.status();
    Gathered gathered = Gather({store_, *run, incident_, order_.save, is_wider_, unstored, *records, order_.peers});
    if (gathered.error.ok()) records = ReadRecords(store_, incident_.run);
    done_with_ = std::move(gathered.cuts);
    if (!gathered.error.ok() || !records.ok()) return records.ok() ? gathered.error : records.status();

    result_.changed = gathered.changed || incident_.state == Incident::State::kSaving;
    if (result_.changed) ++incident_.revision;
    for (const std::string& id : gathered.stored) incident_.alarms[places_.at(id)].stored = true;
    Assess(*records, gathered.refused);
    if (absl::Status noted = order_.log.Write(incident_); !noted.ok()) return noted;
    std::ranges::copy_if(unstored, std::back_inserter(result_.unstored), [&](const Sighting& sighting) {
      return !AlarmOf(sighting).stored && !absl::IsNotFound(gathered.refused[sighting.trigger.id]);
    });
    if (result_.unstored.empty()) std::ranges::move(gathered.unsaved, std::back_inserter(done_with_));
    return absl::OkStatus();
  }

  void Assess(std::span<const trace::TargetRecord> records, const std::map<std::string, absl::Status>& refused) {
    incident_.traces = std::ranges::count(records, trace::Outcome::kSaved, &trace::TargetRecord::outcome);
    incident_.problems.clear();
    std::set<std::string> failed;
    for (const trace::TargetRecord& record : records) {
      if (record.outcome != trace::Outcome::kFailed) continue;
      const std::string who = record.report ? DescribeIdentity(record.report->identity) + ": " : "";
      const std::string& problem = incident_.problems.emplace_back(who + record.error);
      failed.insert(problem.substr(0, problem.find(": ")));
    }
    for (const Alarm& alarm : incident_.alarms) {
      const std::string who = DescribeIdentity(alarm.process);
      if (alarm.stored || !failed.insert(who).second) continue;
      const auto cause = refused.find(alarm.trigger.id);
      incident_.problems.push_back(
          absl::StrCat(who, ": the run may lack its moment, since its snapshot is not to be had",
                       cause == refused.end() ? "." : ": ", cause == refused.end() ? "" : cause->second.message()));
    }
    incident_.state = incident_.problems.empty() ? Incident::State::kSaved
                      : incident_.traces > 0     ? Incident::State::kPartial
                                                 : Incident::State::kFailed;
  }

  Settling& order_;
  Store& store_;
  Incident incident_;
  bool is_wider_ = false;
  std::map<std::string, std::string> run_of_;  // By trigger, in the group's recent incidents.
  std::map<std::string, size_t> places_;       // By trigger, among the incident's alarms.
  std::vector<Held> done_with_;
  Settled result_;
};

}  // namespace

Settled Settle(Settling settling) { return Settler(settling).Run(); }

}  // namespace fleetprof::client
