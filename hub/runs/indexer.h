// Has traces indexed in the background, a few at a time, and knows how far each has come. Thread-safe.
#ifndef FLEETPROF_HUB_RUNS_INDEXER_H_
#define FLEETPROF_HUB_RUNS_INDEXER_H_

#include <condition_variable>
#include <deque>
#include <map>
#include <mutex>
#include <string>
#include <thread>
#include <vector>

#include "absl/time/time.h"
#include "client/store/store.h"
#include "hub/metrics.h"
#include "hub/runs/cache.h"
#include "hub/runs/catalog.h"
#include "hub/runs/worker.h"

namespace fleetprof::hub {

struct IndexState {
  enum Phase : uint8_t { kAbsent, kWaiting, kReading, kAnalysing, kDone, kFailed };
  bool has_timeline() const { return phase == kAnalysing || phase == kDone; }

  Phase phase = kAbsent;
  double share_read = 0;
  absl::Status error;
  absl::Time retry_at = absl::InfiniteFuture();
};

// Local paths of a trace's files.
absl::StatusOr<Parts> FetchParts(client::Store& store, const StoredTrace& trace);

class Indexer {
 public:
  Indexer(client::Store& store, const Cache& cache, Metrics& metrics);

  IndexFiles FilesOf(const StoredTrace& trace) const;

  // Starts the work unless it is begun, done or known to fail. What somebody is waiting for is `urgent`.
  IndexState Request(const StoredTrace& trace, bool urgent);

  // What is known without looking at the disk.
  IndexState Peek(const StoredTrace& trace);

  // Forgets a finished or failed index.
  void Discard(const StoredTrace& trace);

  // A number that rises whenever a trace enters a phase after kReading.
  uint64_t generation();
  void WaitForChange(uint64_t generation, absl::Time deadline);

 private:
  void Work(const std::stop_token& stop);
  void Build(const StoredTrace& trace, const std::stop_token& stop);

  client::Store& store_;
  const Cache& cache_;
  Metrics& metrics_;
  std::mutex mutex_;
  std::condition_variable_any changed_;
  std::map<std::string, IndexState> states_;  // By key.
  std::deque<StoredTrace> queue_;
  uint64_t bytes_in_work_ = 0;
  uint64_t generation_ = 0;
  std::vector<std::jthread> threads_;
};

}  // namespace fleetprof::hub

#endif  // FLEETPROF_HUB_RUNS_INDEXER_H_
