#include "client/watch/watcher.h"

#include <algorithm>
#include <map>
#include <set>

#include "absl/strings/str_cat.h"
#include "client/async/turns.h"
#include "client/watch/claim.h"
#include "client/watch/settle.h"

namespace fleetprof::client {
namespace {

// After a window's end, for the triggers of peers to arrive. Windows that end up to kStagger later are waited for.
constexpr absl::Duration kGather = absl::Milliseconds(300);
constexpr absl::Duration kStagger = absl::Seconds(2);
// For a look at the targets, which may find a peer that is new.
constexpr absl::Duration kWaitForLookout = absl::Milliseconds(1500);
constexpr absl::Duration kPoll = absl::Milliseconds(25);
// Once the watcher is told to stop: for windows to end, and for another watcher's claim.
constexpr absl::Duration kGrace = absl::Seconds(2);
constexpr absl::Duration kGraceForClaims = absl::Seconds(5);

constexpr absl::Duration kFirstRetry = absl::Seconds(1);
constexpr absl::Duration kLongestRetry = absl::Minutes(1);
constexpr size_t kSavesAtOnce = 4;
constexpr size_t kRunsRemembered = 4096;
// An agent keeps fewer snapshots, and counts those that it has discarded. It tells of a crash only once, so those stay.
constexpr ptrdiff_t kMostWaitingForOne = 16;

struct Waiting {
  Sighting sighting;
  absl::Time over;  // On the loop's clock: when its window ends, or when it was heard of, or is to be tried again.
};

struct Queue {
  std::vector<Waiting> waiting;
  std::map<std::string, std::set<std::string>> ids;  // By instance: of those that wait, or are being settled.
  absl::Duration retry = kFirstRetry;
  std::string last_error;
  std::stop_source news;
};

class Watcher {
 public:
  Watcher(const WatchOptions& options, const std::stop_token& stop)
      : options_(options),
        log_(*options.store),
        // With a limit, each must know whether it is the last.
        saves_(loop_, options.most_incidents == SIZE_MAX ? kSavesAtOnce : 1),
        end_if_stopped_(stop, ending_) {}

  size_t Run() {
    loop_.Spawn(lookout_.Run(ending_.get_token()));
    loop_.Spawn(End());
    loop_.Run();
    return left_;
  }

 private:
  Task<> End() {
    co_await loop_.Until(ending_.get_token());
    deadline_ = loop_.Now() + kGrace;
    for (auto& [group, queue] : queues_) queue.news.request_stop();
    const absl::Time last_chance = loop_.Now() + kGraceForClaims;
    while (!queues_.empty() && loop_.Now() < last_chance) co_await loop_.Until(loop_.Now() + kPoll);
    give_up_.request_stop();
  }

  void Hear(Sighting sighting) {
    const Alarm alarm = sighting.ToAlarm();
    const auto [entry, is_new] = queues_.try_emplace(PeerGroup::Of(alarm.process));
    Queue& queue = entry->second;
    std::set<std::string>& ids = queue.ids[alarm.instance];
    if (!ids.insert(alarm.trigger.id).second) return;
    DropOldest(queue, alarm.instance);
    const auto is_same = [&](const Waiting& other) { return other.sighting.trigger.id == alarm.trigger.id; };
    const bool is_told =
        alarm.trigger.kind == trace::TriggerKind::kCrash && std::ranges::any_of(queue.waiting, is_same);
    const absl::Duration left = absl::FromUnixNanos(alarm.trigger.until_unix_ns) - absl::Now();
    queue.waiting.push_back({std::move(sighting), loop_.Now() + std::max(left, absl::ZeroDuration())});
    if (!is_told) options_.on_trigger(alarm, queue.waiting.size());
    queue.news.request_stop();
    if (is_new) loop_.Spawn(Work(entry->first, queue));
  }

  // If there is no room for one more.
  static void DropOldest(Queue& queue, const std::string& instance) {
    const auto is_snapshot = [&](const Waiting& one) {
      return one.sighting.process.status.instance == instance &&
             one.sighting.trigger.kind != trace::TriggerKind::kCrash;
    };
    if (std::ranges::count_if(queue.waiting, is_snapshot) < kMostWaitingForOne) return;
    const auto oldest = std::ranges::find_if(queue.waiting, is_snapshot);
    queue.ids[instance].erase(oldest->sighting.trigger.id);
    queue.waiting.erase(oldest);
  }

  absl::Time Due(const Queue& queue) const {
    const absl::Time first = std::ranges::min_element(queue.waiting, {}, &Waiting::over)->over;
    absl::Time last = first;
    for (const Waiting& one : queue.waiting) last = std::max(last, one.over <= first + kStagger ? one.over : first);
    return last + kGather;
  }

  Task<> Work(PeerGroup group, Queue& queue) {
    for (absl::Time rest_until; !queue.waiting.empty();) {
      lookout_.Hurry();
      const auto due = [&] { return std::min(std::max(Due(queue), rest_until), deadline_); };
      while (loop_.Now() < due()) {
        queue.news = std::stop_source();
        co_await loop_.Until(due(), queue.news.get_token());
      }
      const absl::Time enough = loop_.Now() + kWaitForLookout;
      while (!lookout_.is_current() && loop_.Now() < enough) co_await loop_.Until(loop_.Now() + kPoll);

      std::vector<Sighting> ready;
      const absl::Time now = loop_.Now();
      std::erase_if(queue.waiting, [&](const Waiting& one) {
        return (one.over <= now || now >= deadline_) && (ready.push_back(one.sighting), true);
      });
      std::ranges::stable_sort(ready, {}, [](const Sighting& one) { return one.trigger.from_unix_ns + one.offset_ns; });
      // Each time that a storm widens a run, all of it is fetched again. So those times get rarer.
      uint64_t revision = 0;
      while (!ready.empty()) revision = co_await SettleSome(group, queue, ready);
      rest_until = loop_.Now() + absl::Seconds(revision < 2 ? 0 : 1 << std::min<uint64_t>(revision - 1, 4));
      if (queue.waiting.empty()) {
        queue.news = std::stop_source();
        if (!ending_.stop_requested()) co_await loop_.Until(rest_until, queue.news.get_token());
      }
    }
    queues_.erase(group);
  }

  // Leaves in `ready` those of other incidents. Returns the incident's revision, if it has changed.
  Task<uint64_t> SettleSome(const PeerGroup& group, Queue& queue, std::vector<Sighting>& ready) {
    const Turns::Turn turn = co_await saves_.Take();
    std::vector<std::pair<std::string, std::string>> heard;
    heard.reserve(ready.size());
    for (const Sighting& sighting : ready) heard.emplace_back(sighting.process.status.instance, sighting.trigger.id);
    const absl::Time from = absl::FromUnixNanos(ready.front().ToAlarm().trigger.from_unix_ns);
    Settling settling = {options_.store,
                         log_,
                         options_.save,
                         options_.owner,
                         group,
                         std::move(ready),
                         lookout_.PeersOf(group, from),
                         incidents_ < options_.most_incidents,
                         give_up_.get_token()};
    Settled settled;
    const std::function<void()> settle = [&] { settled = Settle(std::move(settling)); };
    co_await loop_.OnThread(settle);

    for (const auto& [instance, id] : heard) queue.ids[instance].erase(id);
    ready = std::move(settled.unrelated);
    for (const Sighting& sighting : ready) queue.ids[sighting.process.status.instance].insert(sighting.trigger.id);
    Postpone(group, queue, settled);
    if (!settled.incident || settled.is_old) co_return 0;
    const uint64_t revision = settled.incident->revision;
    const auto [told, is_first] = told_.try_emplace(settled.incident->run, revision);
    if (is_first || std::exchange(told->second, revision) != revision) {
      incidents_ += is_first;
      loop_.Spawn(Tell({*std::move(settled.incident), is_first, settled.changed}));
    }
    if (told_.size() > kRunsRemembered) told_.erase(told_.begin());
    co_return settled.changed ? revision : 0;
  }

  void Postpone(const PeerGroup& group, Queue& queue, Settled& settled) {
    const std::string error(settled.error.message());
    if (std::exchange(queue.last_error, error) != error && !error.empty()) {
      options_.on_fault({settled.error.code(), absl::StrCat("an incident of ", group.Name(), " is not saved: ", error,
                                                            ". Its snapshots stay with their agents.")});
    }
    if (ending_.stop_requested()) left_ += settled.unstored.size();
    if (settled.unstored.empty()) queue.retry = kFirstRetry;
    if (ending_.stop_requested() || settled.unstored.empty()) return;
    for (Sighting& sighting : settled.unstored) {
      const std::string instance = sighting.process.status.instance;
      // A process that is out of reach tells of it again when it is back.
      if (settled.error.ok() && !lookout_.IsWatched(instance)) continue;
      queue.ids[instance].insert(sighting.trigger.id);
      queue.waiting.push_back({std::move(sighting), loop_.Now() + queue.retry});
    }
    queue.retry = std::min(2 * queue.retry, kLongestRetry);
  }

  Task<> Tell(IncidentNews news) {
    const Turns::Turn turn = co_await explanations_.Take();
    absl::Status written;
    const std::function<void()> explain = [&] {
      const Incident& incident = news.incident;
      if (std::optional<IncidentFinding> known = log_.ReadFinding(incident.run);
          known && known->revision >= incident.revision) {
        news.finding = *std::move(known);
        return;
      }
      news.finding = incident.traces > 0 ? options_.explain(incident) : absl::NotFoundError("the run has no trace");
      if (!news.finding.ok()) return;
      news.finding->revision = incident.revision;
      written = log_.WriteFinding(incident.run, *news.finding);
    };
    co_await loop_.OnThread(explain);
    if (!written.ok()) options_.on_fault(written);
    options_.on_incident(news);
    if (news.is_first && ++explained_ >= options_.most_incidents) ending_.request_stop();
  }

  const WatchOptions& options_;
  IncidentLog log_;
  Loop loop_;
  Lookout lookout_{loop_, options_.lookout, [this](Sighting sighting) { Hear(std::move(sighting)); }};
  Turns saves_;
  Turns explanations_{loop_, 1};
  std::map<PeerGroup, Queue> queues_;
  std::map<std::string, uint64_t> told_;  // The revision of each run.
  size_t incidents_ = 0;
  size_t explained_ = 0;
  size_t left_ = 0;

  std::stop_source ending_;
  const Forward end_if_stopped_;
  absl::Time deadline_ = absl::InfiniteFuture();
  std::stop_source give_up_;
};

}  // namespace

size_t Watch(const WatchOptions& options, const std::stop_token& stop) { return Watcher(options, stop).Run(); }

absl::Status CheckLogdir(Store& store) { return Claim::Take(store, NewSessionId(), {}).status(); }

}  // namespace fleetprof::client
