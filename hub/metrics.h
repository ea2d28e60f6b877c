// What the hub counts, in Prometheus's text format. Thread-safe.
#ifndef FLEETPROF_HUB_METRICS_H_
#define FLEETPROF_HUB_METRICS_H_

#include <cstdint>
#include <map>
#include <mutex>
#include <string>
#include <string_view>

namespace fleetprof::hub {

enum class Metric : uint8_t {
  kRequests,
  kRequestSeconds,
  kCaptures,
  kCapturedProcesses,
  kIndexBuilds,
  kIndexQueue,
  kFleetProcesses,
  kRuns,
  kRunBytes,
  kExpiredRuns,
  kFaults,
  kWatchedProcesses,
  kTriggers,
  kDiscardedSnapshots,
  kIncidents,
};

class Metrics {
 public:
  // `labels` is such as `state="idle"`, and must hold no text of a user's.
  void Add(Metric counter, std::string_view labels = "", double amount = 1);
  void Set(Metric gauge, std::string_view labels, double value);
  void Observe(Metric histogram, std::string_view labels, double value);

  std::string Text() const;

 private:
  struct Series {
    double value = 0;
    uint64_t count = 0;
    std::map<double, uint64_t> buckets;
  };

  mutable std::mutex mutex_;
  std::map<Metric, std::map<std::string, Series>> series_;
};

}  // namespace fleetprof::hub

#endif  // FLEETPROF_HUB_METRICS_H_
