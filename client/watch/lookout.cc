#include "client/watch/lookout.h"

#include <algorithm>
#include <span>

#include "absl/random/random.h"
#include "absl/strings/str_cat.h"
#include "client/calls.h"

namespace fleetprof::client {
namespace {

constexpr absl::Duration kShortestPause = absl::Milliseconds(100);
constexpr absl::Duration kLongestPause = absl::Seconds(10);
constexpr absl::Duration kShortestRest = absl::Milliseconds(250);  // Between two looks at the targets.
constexpr absl::Duration kForgetAfter = absl::Minutes(15);
constexpr absl::Duration kReportPeriod = absl::Milliseconds(200);
constexpr absl::Duration kCountsPeriod = absl::Seconds(2);  // In a large fleet they change all the time.
constexpr absl::Duration kTimeForClock = absl::Seconds(1);
constexpr int kPings = 8;
constexpr size_t kTroublesAtOnce = 8;

uint64_t Growth(uint64_t before, uint64_t after) { return after - std::min(before, after); }

}  // namespace

Alarm Sighting::ToAlarm() const {
  Alarm alarm = {trigger, trigger.predecessor.value_or(process.status.identity), process.status.instance};
  trace::Trigger& moved = alarm.trigger;
  for (int64_t* time : {&moved.start_unix_ns, &moved.end_unix_ns, &moved.from_unix_ns, &moved.until_unix_ns})
    *time = std::clamp<int64_t>(*time + offset_ns, 0, int64_t{1} << 62);
  return alarm;
}

Task<> Lookout::Run(std::stop_token stop) {
  stop_ = std::move(stop);
  loop_.Spawn(KeepReporting());
  absl::Duration rest = kShortestRest;
  while (!stop_.stop_requested()) {
    const absl::Time began = loop_.Now();
    const size_t known = posts_.size();
    co_await Discover();
    // A job that is starting, or has lost a process, gets more looks than one that is settled. At most a fifth of the
    // time goes to looking, or half while triggers keep coming.
    const absl::Time ended = loop_.Now();
    const bool is_changing = std::exchange(lost_one_, false) || posts_.size() > known;
    rest = std::min(is_changing ? kShortestRest : 2 * rest, options_.refresh);
    co_await loop_.Until(ended + std::max(kShortestRest, ended - began), stop_);
    news_ = std::stop_source();
    const Forward end_if_stopped(stop_, news_);
    if (!hurried_) co_await loop_.Until(ended + std::max(rest, 4 * (ended - began)), news_.get_token());
  }
  hurried_ = false;
}

void Lookout::Hurry() {
  hurried_ = !stop_.stop_requested();
  news_.request_stop();
}

Task<> Lookout::Discover() {
  hurried_ = false;
  finding_ = true;
  FindOptions find = options_.find;
  find.cancel = stop_;
  // A connection whose streams are down may be half open, and would never recover.
  for (const auto& [instance, post] : posts_) {
    const Channel& channel = post->process.agent->channel();
    if (post->is_open) find.connections.try_emplace(channel.uri(), channel);
  }
  std::vector<Process> found;
  const std::function<void()> look = [&] {
    const absl::StatusOr<std::vector<Target>> targets = ParseTargets(options_.targets);
    found = targets.ok() ? FindProcesses(*targets, find) : std::vector<Process>{{.error = targets.status()}};
  };
  co_await loop_.OnThread(look);
  if (!stop_.stop_requested()) Review(std::move(found));
  finding_ = false;
}

void Lookout::Review(std::vector<Process> found) {
  std::set<std::pair<std::string, absl::StatusCode>> failing;
  std::set<std::string> present, in_doubt;
  for (Process& process : found) {
    if (process.xprof_server)
      process.error = absl::UnimplementedError("it is XProf's own server, which has no triggers.");
    if (process.error.ok()) {
      present.insert(process.status.instance);
      Admit(std::move(process));
      continue;
    }
    // A failure says nothing of the processes behind it, unless it is that there are none.
    if (!absl::IsNotFound(process.error)) in_doubt.insert(process.endpoint);
    const auto& failure = *failing.emplace(process.name, process.error.code()).first;
    if (!failing_.contains(failure))
      Complain(absl::StrCat(process.name, process.name.empty() ? "" : ": ", process.error.message()));
  }
  failing_ = std::move(failing);
  for (auto entry = posts_.begin(); entry != posts_.end();) {
    Post& post = *entry->second;
    const bool is_present = present.contains(entry->first);
    const bool may_remain =
        in_doubt.contains(post.process.endpoint) || in_doubt.contains(post.process.target) || in_doubt.contains("");
    if (!is_present && !may_remain && post.gone.ok()) {
      post.gone = absl::UnavailableError("it has ended, or is no longer among the targets.");
      post.dismiss.request_stop();
    }
    const bool is_forgotten = !is_present && !post.is_open && loop_.Now() - post.last_open > kForgetAfter;
    if (is_forgotten) post.dismiss.request_stop();
    entry = is_forgotten ? posts_.erase(entry) : std::next(entry);
  }
}

void Lookout::Admit(Process process) {
  std::shared_ptr<Post>& post = posts_[process.status.instance];
  if (post == nullptr) post = std::make_shared<Post>();
  const bool is_new_way =
      !post->process.agent || post->process.agent->channel().grpc() != process.agent->channel().grpc();
  post->process = std::move(process);
  post->gone = absl::OkStatus();
  post->last_open = loop_.Now();
  if (is_new_way) post->wake.request_stop();
  if (!post->is_followed && !post->too_old) loop_.Spawn(Follow(post));
}

Task<> Lookout::Follow(std::shared_ptr<Post> post) {
  post->is_followed = true;
  post->dismiss = std::stop_source();
  const Forward dismiss_if_stopped(stop_, post->dismiss);
  const std::stop_token dismissed = post->dismiss.get_token();
  bool is_opening = true;
  ++opening_;
  const std::function<absl::Status(WatchReply)> receive = [&](WatchReply reply) {
    if (reply.instance != post->process.status.instance) return absl::NotFoundError("another process has its place.");
    Hear(*post, std::move(reply));
    if (std::exchange(is_opening, false)) --opening_;
    return absl::OkStatus();
  };
  absl::Status told;
  for (absl::Duration pause = kShortestPause; !dismissed.stop_requested(); pause = std::min(2 * pause, kLongestPause)) {
    const absl::Time began = loop_.Now();
    const Calls calls(loop_, *post->process.agent, dismissed);
    const absl::Status ended = co_await calls.Watch(receive);
    if (std::exchange(is_opening, false)) --opening_;
    const bool was_open = std::exchange(post->is_open, false);
    if (was_open) post->last_open = loop_.Now();
    if (dismissed.stop_requested()) break;
    const std::string who = DescribeIdentity(post->process.status.identity);
    if (absl::IsUnimplemented(ended)) {
      post->too_old = true;
      Complain(absl::StrCat(who, ": its agent is too old to tell of triggers. Upgrade it."));
      break;
    }
    if (IsNobodyThere(ended) || absl::IsNotFound(ended)) {
      post->gone = absl::UnavailableError("it has ended. If it was killed, `fleetprof recover` there saves its ring.");
      lost_one_ = true;
      Hurry();
      break;
    }
    if (was_open && loop_.Now() - began > kLongestPause) pause = kShortestPause, told = absl::OkStatus();
    // One break is nothing to speak of. If its process has ended, the next attempt shows that.
    if ((absl::IsDeadlineExceeded(ended) || (!was_open && pause > kShortestPause)) && ended.code() != told.code()) {
      Complain(absl::StrCat(who, ": ", (told = ended).message()));
      Hurry();
    }
    post->wake = std::stop_source();
    const Forward wake_if_dismissed(dismissed, post->wake);
    thread_local absl::InsecureBitGen random;
    co_await loop_.Until(loop_.Now() + pause * absl::Uniform(random, 0.5, 1.0), post->wake.get_token());
  }
  post->is_followed = false;
}

void Lookout::Hear(Post& post, WatchReply reply) {
  const bool is_first = !std::exchange(post.is_open, true);
  for (const auto& [key, value] : post.process.labels) reply.identity.labels[key] = value;
  post.process.status.identity = reply.identity;
  totals_.fired += Growth(post.triggers.fired, reply.state.fired);
  totals_.suppressed += Growth(post.triggers.suppressed, reply.state.suppressed);
  totals_.discarded += Growth(post.triggers.discarded, reply.state.discarded);
  post.triggers = reply.state;
  if (!reply.triggers.empty()) loop_.Spawn(Relate(post.process, std::move(reply), is_first));
}

Task<> Lookout::Relate(Process process, WatchReply reply, bool was_kept) {
  // The reply's own time is off by however long it was on its way, and serves only if the clock cannot be read.
  int64_t offset = absl::ToUnixNanos(loop_.Now()) - reply.unix_ns;
  ++opening_;
  const std::stop_source give_up;
  loop_.Spawn(loop_.RaiseAt(loop_.Now() + kTimeForClock, give_up));
  const Calls calls(loop_, *process.agent, give_up.get_token());
  const absl::StatusOr<ClockReading> reading = co_await calls.ReadClock(kPings);
  give_up.request_stop();
  if (reading.ok()) offset = reading->offset_ns;
  // The loop's clock is steady, and over days it parts from the wall's, by which runs and other watchers go.
  offset += absl::ToInt64Nanoseconds(absl::Now() - loop_.Now());
  if (reading.ok() && std::abs(offset) <= reading->error_ns) offset = 0;
  for (trace::Trigger& trigger : reply.triggers) on_trigger_({std::move(trigger), process, offset, was_kept});
  --opening_;
}

bool Lookout::IsWatched(const std::string& instance) const {
  const auto found = posts_.find(instance);
  return found != posts_.end() && found->second->is_open;
}

std::vector<Process> Lookout::PeersOf(const PeerGroup& group, absl::Time since) const {
  std::vector<Process> peers;
  for (const auto& [instance, post] : posts_) {
    if (PeerGroup::Of(post->process.status.identity) != group) continue;
    if (!post->gone.ok() && post->last_open + (absl::Now() - loop_.Now()) < since) continue;
    peers.emplace_back(post->process).error = post->gone;
  }
  return peers;
}

void Lookout::Complain(std::string trouble) { troubles_.push_back(std::move(trouble)); }

Task<> Lookout::KeepReporting() {
  while (!stop_.stop_requested()) {
    co_await loop_.Until(loop_.Now() + kReportPeriod, stop_);
    Report();
  }
}

void Lookout::Report() {
  const std::vector<std::string> troubles = std::exchange(troubles_, {});
  for (const std::string& trouble : std::span(troubles).first(std::min(troubles.size(), kTroublesAtOnce)))
    options_.on_trouble(trouble);
  if (troubles.size() > kTroublesAtOnce)
    options_.on_trouble(absl::StrCat(troubles.size() - kTroublesAtOnce, " more cannot be watched."));

  if (opening_ > 0 || (!reported_ && finding_)) return;
  WatchStatus status = totals_;
  std::set<std::string_view> unreachable;
  for (const auto& [name, code] : failing_) unreachable.insert(name);
  for (const auto& [instance, post] : posts_) {
    if (!post->is_open && post->gone.ok()) unreachable.insert(post->process.name);
    if (!post->is_open) continue;
    ++status.watched;
    status.with_ring += post->process.status.flight_recorder.bytes != 0;
    status.with_rules += !post->triggers.rules.empty();
  }
  status.unreachable = unreachable.size();
  if (stop_.stop_requested() && !reported_) return;
  WatchStatus recounted = reported_.value_or(status);
  recounted.fired = status.fired;
  recounted.suppressed = status.suppressed;
  recounted.discarded = status.discarded;
  // The streams that were closed for the stop are no news.
  if (stop_.stop_requested()) status = recounted;
  const bool may_wait = reported_ && status == recounted && !stop_.stop_requested();
  if (status == reported_ || (may_wait && loop_.Now() < reported_at_ + kCountsPeriod)) return;
  reported_at_ = loop_.Now();
  options_.on_status(reported_.emplace(status));
}

}  // namespace fleetprof::client
