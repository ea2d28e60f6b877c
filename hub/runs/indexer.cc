#include "hub/runs/indexer.h"

#include <algorithm>

#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"
#include "absl/time/clock.h"
#include "hub/hashing.h"
#include "local/version.h"
#include "trace/index/format.h"

namespace fleetprof::hub {
namespace {

constexpr unsigned kMostWorkers = 8;
// A worker's memory follows the size of its files, so large ones are read alone.
constexpr uint64_t kMostBytesInWork = uint64_t{256} << 20;
constexpr absl::Duration kRetryFetchAfter = absl::Seconds(15);
constexpr absl::Duration kRetryShortageAfter = absl::Minutes(5);  // Of disk, memory or processes.

}  // namespace

absl::StatusOr<Parts> FetchParts(client::Store& store, const StoredTrace& trace) {
  Parts parts;
  for (const std::string& name : trace.parts) {
    const absl::StatusOr<std::filesystem::path> path = store.Fetch(absl::StrCat(client::RunPath(trace.run), "/", name));
    if (!path.ok()) return path.status();
    std::error_code ignored;
    parts.push_back(std::filesystem::absolute(*path, ignored));
  }
  return parts;
}

Indexer::Indexer(client::Store& store, const Cache& cache, Metrics& metrics)
    : store_(store), cache_(cache), metrics_(metrics) {
  while (threads_.size() < std::clamp(std::thread::hardware_concurrency(), 1U, kMostWorkers))
    threads_.emplace_back([this](const std::stop_token& stop) { Work(stop); });
}

IndexFiles Indexer::FilesOf(const StoredTrace& trace) const {
  const std::string name = Fingerprint(absl::StrCat(trace.key, " ", trace::lod::kVersion, " ", kVersion));
  return {cache_.PathOf(name, ".timeline"), cache_.PathOf(name, ".digest")};
}

IndexState Indexer::Request(const StoredTrace& trace, bool urgent) {
  const std::scoped_lock lock(mutex_);
  IndexState& state = states_[trace.key];
  if (state.phase == IndexState::kAbsent || state.phase == IndexState::kDone || state.retry_at < absl::Now()) {
    const IndexFiles files = FilesOf(trace);
    const bool made = Cache::Use(files.digest) && Cache::Use(files.timeline);
    state = {made ? IndexState::kDone : IndexState::kWaiting};
    if (!made) queue_.push_back(trace);
    metrics_.Set(Metric::kIndexQueue, "", static_cast<double>(queue_.size()));
    if (!made) changed_.notify_all();
  }
  if (urgent && state.phase == IndexState::kWaiting) {
    const auto place = std::ranges::find(queue_, trace.key, &StoredTrace::key);
    std::rotate(queue_.begin(), place, place + 1);
  }
  return state;
}

IndexState Indexer::Peek(const StoredTrace& trace) {
  const std::scoped_lock lock(mutex_);
  const auto found = states_.find(trace.key);
  return found == states_.end() ? IndexState() : found->second;
}

void Indexer::Discard(const StoredTrace& trace) {
  const std::scoped_lock lock(mutex_);
  const IndexState::Phase phase = states_[trace.key].phase;
  if (phase != IndexState::kAbsent && phase < IndexState::kDone) return;
  states_.erase(trace.key);
  std::error_code ignored;
  const IndexFiles files = FilesOf(trace);
  std::filesystem::remove(files.digest, ignored);
  std::filesystem::remove(files.timeline, ignored);
}

uint64_t Indexer::generation() {
  const std::scoped_lock lock(mutex_);
  return generation_;
}

void Indexer::WaitForChange(uint64_t generation, absl::Time deadline) {
  std::unique_lock lock(mutex_);
  changed_.wait_until(lock, absl::ToChronoTime(deadline), [&] { return generation_ != generation; });
}

void Indexer::Work(const std::stop_token& stop) {
  std::unique_lock lock(mutex_);
  const auto may_begin = [&] {
    return !queue_.empty() && (bytes_in_work_ == 0 || bytes_in_work_ + queue_.front().bytes <= kMostBytesInWork);
  };
  while (changed_.wait(lock, stop, may_begin) && !stop.stop_requested()) {
    const StoredTrace trace = std::move(queue_.front());
    queue_.pop_front();
    metrics_.Set(Metric::kIndexQueue, "", static_cast<double>(queue_.size()));
    states_[trace.key].phase = IndexState::kReading;
    bytes_in_work_ += trace.bytes;
    lock.unlock();
    Build(trace, stop);
    cache_.Trim();
    lock.lock();
    bytes_in_work_ -= trace.bytes;
    changed_.notify_all();
  }
}

void Indexer::Build(const StoredTrace& trace, const std::stop_token& stop) {
  const auto set = [&](const IndexState& state) {
    const std::scoped_lock lock(mutex_);
    states_[trace.key] = state;
    if (state.phase == IndexState::kReading) return;
    ++generation_;
    changed_.notify_all();
  };
  const absl::StatusOr<Parts> parts = FetchParts(store_, trace);
  absl::Status status = parts.ok() ? cache_.Prepare() : parts.status();
  absl::Time retry_at = status.ok() ? absl::InfiniteFuture() : absl::Now() + kRetryFetchAfter;
  if (status.ok()) {
    status = IndexInWorker(*parts, FilesOf(trace),
                           {.on_read = [&](double share) { set({IndexState::kReading, share}); },
                            .on_timeline = [&] { set({IndexState::kAnalysing, 1}); }},
                           stop);
    if (absl::IsResourceExhausted(status) || absl::IsUnavailable(status)) retry_at = absl::Now() + kRetryShortageAfter;
  }
  if (!status.ok() && !absl::StrContains(status.message(), trace.parts[0]))
    status = {status.code(), absl::StrCat(trace.parts[0], ": ", status.message())};
  metrics_.Add(Metric::kIndexBuilds, status.ok() ? R"(outcome="done")" : R"(outcome="failed")");
  set({status.ok() ? IndexState::kDone : IndexState::kFailed, 1, status, retry_at});
}

}  // namespace fleetprof::hub
