#include "hub/fleet/fleet.h"

#include <algorithm>

#include "absl/strings/str_cat.h"
#include "absl/time/clock.h"
#include "client/watch/incident.h"

namespace fleetprof::hub {
namespace {

// Then the connections are closed.
constexpr absl::Duration kForgetAfter = absl::Minutes(2);

}  // namespace

std::string IdOf(const client::Process& process) {
  return process.status.instance.empty() ? process.name : process.status.instance;
}

std::string NameOf(const client::Process& process) {
  return process.agent ? client::DescribeIdentity(process.status.identity) : process.name;
}

std::string_view StateOf(const client::Process& process) {
  if (!process.error.ok()) return "unreachable";
  if (!process.status.session) return "idle";
  return process.status.session->state == client::SessionInfo::State::kStopped ? "uncollected" : "recording";
}

Fleet::Fleet(Discovery discovery, Metrics& metrics)
    : discovery_(std::move(discovery)),
      metrics_(metrics),
      thread_([this](const std::stop_token& stop) { Work(stop); }) {}

std::shared_ptr<const Census> Fleet::Latest(absl::Duration patience) {
  std::unique_lock lock(mutex_);
  if (census_ && absl::Now() < fresh_until_) return census_;
  wanted_ = true;
  changed_.notify_all();
  changed_.wait_for(lock, absl::ToChronoNanoseconds(patience), [&] { return !wanted_; });
  return census_;
}

void Fleet::Expire() {
  const std::scoped_lock lock(mutex_);
  fresh_until_ = expired_at_ = absl::Now();
}

absl::StatusOr<std::vector<client::Process>> Fleet::Find(size_t count, const std::stop_token& stop) const {
  if (discovery_.targets.empty()) return std::vector<client::Process>();
  const absl::StatusOr<std::vector<client::Target>> targets = client::ParseTargets(discovery_.targets);
  if (!targets.ok()) return targets.status();
  client::FindOptions options = discovery_.find;
  options.sample = count;
  options.cancel = stop;
  return client::FindProcesses(*targets, options);
}

void Fleet::Work(const std::stop_token& stop) {
  std::unique_lock lock(mutex_);
  while (!stop.stop_requested()) {
    if (!changed_.wait_for(lock, stop, absl::ToChronoNanoseconds(kForgetAfter), [&] { return wanted_; })) {
      census_ = nullptr;
      continue;
    }
    lock.unlock();
    auto census = std::make_shared<Census>(Census{.began = absl::Now()});
    absl::StatusOr<std::vector<client::Process>> found = Find(0, stop);
    census->error = found.status();
    if (found.ok()) census->processes = *std::move(found);
    std::map<std::string_view, double> states = {{"idle", 0}, {"recording", 0}, {"uncollected", 0}, {"unreachable", 0}};
    for (size_t i = 0; i < census->processes.size(); ++i) {
      census->by_id[IdOf(census->processes[i])] = i;
      ++states[StateOf(census->processes[i])];
    }
    for (const auto& [state, count] : states)
      metrics_.Set(Metric::kFleetProcesses, absl::StrCat("state=\"", state, "\""), count);
    lock.lock();
    // A fleet that is slow to ask gets a longer rest.
    if (expired_at_ < census->began)
      fresh_until_ = absl::Now() + std::max(discovery_.interval, absl::Now() - census->began);
    std::shared_ptr<const Census> old = std::exchange(census_, std::move(census));
    wanted_ = false;
    changed_.notify_all();
    // Closing thousands of connections takes a while.
    lock.unlock();
    old = nullptr;
    lock.lock();
  }
}

}  // namespace fleetprof::hub
