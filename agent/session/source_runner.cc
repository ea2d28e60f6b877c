#include "agent/session/source_runner.h"

#include <unistd.h>

#include <algorithm>

#include "agent/device/device_source.h"
#include "agent/out_of_memory/status.h"
#include "agent/sources/loaded_library.h"

namespace fleetprof::agent {
namespace {

constexpr std::chrono::milliseconds kPollInterval(25);
constexpr std::chrono::milliseconds kQuietAfterFork(200);
constexpr std::chrono::seconds kLongestExitWait(1);
constexpr std::chrono::seconds kLongestExitFlush(5);

SourceSet BitOf(size_t source) { return Bit(static_cast<SourceId>(source)); }

// Once attached, the first has nothing more to do, and the second takes a reading four times a second.
std::chrono::milliseconds PollIntervalOf(size_t source) {
  const bool is_calm = (BitOf(source) & (Bit(SourceId::kNvtx) | Bit(SourceId::kThreads))) != 0;
  return is_calm ? 10 * kPollInterval : kPollInterval;
}

bool HasFailed(const absl::Status& status) { return !status.ok() && !absl::IsUnavailable(status); }

}  // namespace

SourceRunner::Lease::~Lease() {
  const std::lock_guard lock(runner_.mutex_);
  std::erase(runner_.leases_, this);
  runner_.to_detach_ |= sources_ & static_cast<SourceSet>(~runner_.InUse());
  runner_.changed_.notify_all();
}

void SourceRunner::Lease::Narrow(SourceSet sources, SourceOptions options) {
  const std::lock_guard lock(runner_.mutex_);
  wanted_ = sources & sources_;
  options_ = options;
  for (size_t source = 0; source < kSourceCount; ++source) {
    if ((wanted_ & BitOf(source)) != 0 && runner_.sources_[source] != nullptr) runner_.EnsureWorker(source);
  }
  runner_.changed_.notify_all();
}

void SourceRunner::Lease::LetFailuresGo() {
  const std::lock_guard lock(runner_.mutex_);
  lets_failures_go_ = true;
}

void SourceRunner::Lease::WaitForFirstTry(std::chrono::nanoseconds limit) {
  std::unique_lock lock(runner_.mutex_);
  runner_.changed_.wait_for(lock, limit, [&] { return std::ranges::all_of(outcomes_, &SourceOutcome::answered); });
}

SourceOutcome SourceRunner::Lease::Outcome(SourceId source) const {
  const auto index = static_cast<size_t>(source);
  std::unique_lock lock(runner_.mutex_);
  SourceOutcome outcome = outcomes_[index];
  lock.unlock();
  if (runner_.sources_[index] != nullptr) outcome.notes = runner_.sources_[index]->Notes();
  return outcome;
}

SourceSet SourceRunner::Lease::AttachedDevices() const {
  const std::lock_guard lock(runner_.mutex_);
  SourceSet devices = 0;
  for (size_t source = 0; source < kSourceCount; ++source) {
    if ((sources_ & BitOf(source)) != 0 && runner_.IsTracingDevice(source)) devices |= BitOf(source);
  }
  return devices;
}

void SourceRunner::Lease::Flush(std::chrono::nanoseconds limit) {
  std::unique_lock lock(runner_.mutex_);
  const SourceSet late = runner_.AwaitFlush(sources_, limit, lock);
  for (size_t source = 0; source < kSourceCount; ++source)
    outcomes_[source].flush_is_late = (late & BitOf(source)) != 0;
}

void SourceRunner::Lease::Sample() {
  if (const std::lock_guard lock(runner_.mutex_); runner_.exiting_) return;
  for (size_t source = 0; source < kSourceCount; ++source) {
    if ((sources_ & BitOf(source)) != 0 && runner_.sources_[source] != nullptr) runner_.sources_[source]->Sample();
  }
}

SourceRunner::SourceRunner(Host& host, const Sources& sources, std::function<void(bool)> on_tracer)
    : host_(host), sources_(sources), on_tracer_(std::move(on_tracer)), pid_(getpid()) {}

SourceRunner::~SourceRunner() {
  for (const Worker& worker : workers_) {
    if (worker.thread.valid()) worker.thread.wait();
  }
}

std::unique_ptr<SourceRunner::Lease> SourceRunner::Acquire(SourceSet sources, SourceOptions options) {
  std::unique_ptr<Lease> lease;  // Its destructor takes the lock.
  const std::lock_guard lock(mutex_);
  lease.reset(new Lease(*this, sources, options, ++last_lease_));
  // What has failed for the flight recorder begins anew.
  for (const Lease* other : leases_) to_detach_ |= sources & other->wanted_ & static_cast<SourceSet>(~InUse());
  leases_.push_back(lease.get());
  for (size_t source = 0; source < kSourceCount; ++source) {
    if ((sources & BitOf(source)) != 0 && sources_[source] != nullptr) {
      EnsureWorker(source);
    } else {
      lease->outcomes_[source] = {.answered = true, .attached_unix_ns = UnixNanos()};
    }
  }
  changed_.notify_all();
  return lease;
}

void SourceRunner::Inherit(SourceSet attached) {
  const std::lock_guard lock(mutex_);
  quiet_until_ = std::chrono::steady_clock::now() + kQuietAfterFork;
  attached_.store(attached);
  // Registered later, it could come after the application has begun to exit.
  if (attached != 0) host_.AtExit(OnExit, this);
  for (size_t source = 0; source < kSourceCount; ++source) {
    if ((attached & BitOf(source)) != 0) EnsureWorker(source);
  }
}

SourceSet SourceRunner::InUse() const {
  SourceSet used = 0;
  for (const Lease* lease : leases_) {
    for (size_t source = 0; source < kSourceCount; ++source)
      used |=
          lease->lets_failures_go_ && HasFailed(lease->outcomes_[source].status) ? 0 : lease->wanted_ & BitOf(source);
  }
  return used;
}

void SourceRunner::EnsureWorker(size_t source) {
  Worker& worker = workers_[source];
  if (worker.running) return;
  worker.thread = host_.Run("fleetprof-src", [this, source] { Work(source); });
  worker.running = worker.thread.valid();
  if (!worker.running)
    Tell(source, last_lease_, absl::ResourceExhaustedError("the process cannot start another thread"));
}

void SourceRunner::Work(size_t source) {
  std::unique_lock lock(mutex_);
  changed_.wait_until(lock, quiet_until_, [&] { return exiting_; });
  const auto wants = [source](const Lease* lease) { return (lease->wanted_ & BitOf(source)) != 0; };
  // A source that has failed is tried again only for a new lease.
  const auto needs_try = [&](const Lease* lease) {
    return wants(lease) && !HasFailed(lease->outcomes_[source].status);
  };
  const auto flush_is_wanted = [&] { return workers_[source].flushes_wanted > workers_[source].flushes_done; };
  while (!exiting_) {
    const uint64_t last_lease = last_lease_;
    if (flush_is_wanted()) {
      Flush(source, lock);
      continue;
    }
    if ((to_detach_ & BitOf(source)) != 0) {
      to_detach_ &= static_cast<SourceSet>(~BitOf(source));
      if ((attached_.load() & BitOf(source)) != 0) Detach(source, lock);
      continue;
    }
    std::optional<uint64_t> absent_at;
    if (std::ranges::any_of(leases_, needs_try)) {
      absent_at = Attach(source, lock);
    } else if (std::ranges::none_of(leases_, wants)) {
      if ((attached_.load() & BitOf(source)) == 0) break;
      Detach(source, lock);
      continue;
    }
    const auto has_news = [&] {
      return last_lease_ != last_lease || flush_is_wanted() || std::ranges::none_of(leases_, wants);
    };
    if (absent_at) {
      AwaitLibrary([&] { return has_news() || exiting_ || libraries_loaded_ > *absent_at; }, lock);
    } else {
      changed_.wait_for(lock, PollIntervalOf(source), has_news);
    }
  }
  workers_[source].running = false;
}

// Most sources of most processes have nothing to trace. One of their threads polls for them all, and the others sleep.
void SourceRunner::AwaitLibrary(absl::FunctionRef<bool()> is_over, std::unique_lock<std::mutex>& lock) {
  changed_.wait(lock, [&] { return is_over() || !has_lookout_; });
  if (is_over()) return;
  has_lookout_ = true;
  while (!changed_.wait_for(lock, kPollInterval, is_over)) {
    lock.unlock();
    const uint64_t loaded = CountLibrariesLoaded(host_);
    lock.lock();
    if (std::exchange(libraries_loaded_, loaded) != loaded) changed_.notify_all();
  }
  has_lookout_ = false;
  changed_.notify_all();
}

std::optional<uint64_t> SourceRunner::Attach(size_t source, std::unique_lock<std::mutex>& lock) {
  Worker& worker = workers_[source];
  SourceOptions options{.device_calls = false, .operators = false};
  for (const Lease* lease : leases_) {
    if ((lease->wanted_ & BitOf(source)) == 0) continue;
    options.operators |= lease->options_.operators;
    options.record_shapes |= lease->options_.record_shapes;
    options.device_calls |= lease->options_.device_calls;
  }
  const uint64_t last_lease = last_lease_;
  attached_.fetch_or(BitOf(source));
  worker.calling = true;
  lock.unlock();
  SearchLog searches;
  const absl::Status status = OrOutOfMemory([&] { return sources_[source]->Attach(options); });
  // Only now is the traced library loaded, so only now does a handler run before its destructors.
  if (status.ok() && !std::exchange(worker.guards_exit, true)) host_.AtExit(OnExit, this);
  lock.lock();
  worker.calling = false;
  worker.has_traced |= status.ok();
  TellOfTracers();
  Tell(source, last_lease, status);
  return absl::IsUnavailable(status) ? searches.AllMissedAt() : std::nullopt;
}

void SourceRunner::Detach(size_t source, std::unique_lock<std::mutex>& lock) {
  workers_[source].calling = true;
  workers_[source].has_traced = false;
  lock.unlock();
  // Hooks that it fails to remove record nothing, since no window wants them.
  Survives([&] { sources_[source]->Detach(); });
  lock.lock();
  TellOfTracers();
  workers_[source].calling = false;
  attached_.fetch_and(static_cast<SourceSet>(~BitOf(source)));
  changed_.notify_all();
}

bool SourceRunner::IsTracingDevice(size_t source) const {
  return workers_[source].has_traced && sources_[source]->AsDevice() != nullptr;
}

void SourceRunner::TellOfTracers() {
  bool held = false;
  for (size_t source = 0; source < kSourceCount; ++source) {
    held |= IsTracingDevice(source) && sources_[source]->AsDevice()->HoldsTracer();
  }
  on_tracer_(held);
}

void SourceRunner::Flush(size_t source, std::unique_lock<std::mutex>& lock) {
  Worker& worker = workers_[source];
  const uint64_t wanted = worker.flushes_wanted;
  worker.calling = true;
  lock.unlock();
  const bool is_whole = Survives([&] { sources_[source]->AsDevice()->Flush(); });
  lock.lock();
  if (!is_whole) Tell(source, last_lease_, *kOutOfMemoryError);
  worker.calling = false;
  worker.flushes_done = wanted;
  changed_.notify_all();
}

SourceSet SourceRunner::AwaitFlush(SourceSet sources, std::chrono::nanoseconds limit,
                                   std::unique_lock<std::mutex>& lock) {
  std::array<uint64_t, kSourceCount> tickets{};
  // Once the process is exiting, its exit handler has flushed all that can be.
  for (size_t source = 0; source < kSourceCount && !exiting_; ++source) {
    if ((sources & BitOf(source)) != 0 && IsTracingDevice(source)) tickets[source] = ++workers_[source].flushes_wanted;
  }
  changed_.notify_all();
  SourceSet late = 0;
  changed_.wait_for(lock, limit, [&] {
    late = 0;
    for (size_t source = 0; source < kSourceCount; ++source)
      late |= workers_[source].flushes_done < tickets[source] ? BitOf(source) : 0;
    return late == 0;
  });
  return late;
}

void SourceRunner::Tell(size_t source, uint64_t last_lease, const absl::Status& status) {
  bool news = exiting_;
  for (Lease* lease : leases_) {
    SourceOutcome& outcome = lease->outcomes_[source];
    if ((lease->sources_ & BitOf(source)) == 0 || lease->number_ > last_lease || HasFailed(outcome.status)) continue;
    news |= !std::exchange(outcome.answered, true);
    outcome.status = status;
    if (outcome.attached_unix_ns != 0) continue;
    if (status.ok()) outcome.attached_unix_ns = UnixNanos();
    outcome.was_missing |= !status.ok();
  }
  if (news) changed_.notify_all();
}

void SourceRunner::OnExit(void* runner) {
  auto& self = *static_cast<SourceRunner*>(runner);
  if (self.pid_ != getpid()) return;  // A forked child has a runner of its own.
  std::unique_lock lock(self.mutex_);
  // FLEETPROF_OUTPUT is written after the vendors' own exit handlers, when their tracers can no longer be asked.
  if (self.flushes_at_exit_) self.AwaitFlush(static_cast<SourceSet>(~0U), kLongestExitFlush, lock);
  if (std::exchange(self.exiting_, true)) return;
  self.changed_.wait_for(lock, kLongestExitWait, [&] { return std::ranges::none_of(self.workers_, &Worker::calling); });
}

}  // namespace fleetprof::agent
